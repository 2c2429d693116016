package wire_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/wire"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

// fragments are pieces of text that mean something to the decoder, and that random bytes would seldom spell.
var fragments = []string{
	" ", "=", "\\", "\t", "\x00", "\xff", "é", "a", "0", "cmd=", "mcmd=", "endcmd",
	"put", "abort", "publish_name", "get_result", " key=", " value=", " rc=", " message=", " service=", " port=",
}

func joined(parts []string, most int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, most), func(drawn []string) string { return strings.Join(drawn, "") })
}

var (
	names = rapid.StringMatching(`x[a-z_0-9]{0,8}`) // never a name that the decoder knows
	texts = joined(fragments, 8)
	words = rapid.Map(texts, func(text string) string { return strings.ReplaceAll(text, " ", "") })
)

// appendMessage draws any message that the Builder's contract allows, and appends it to the stream.
func appendMessage(t *rapid.T, stream []byte) ([]byte, message) {
	var (
		builder wire.Builder
		built   message
	)
	start := func(framing func([]byte, string) wire.Builder, cmd string) {
		builder = framing(stream, cmd)
		built = message{cmd}
	}
	add := func(key string, values *rapid.Generator[string]) {
		value := values.Draw(t, key)
		builder = builder.Text(key, value)
		built = append(built, key, value)
	}
	addNumber := func(key string) {
		n := rapid.Int().Draw(t, key)
		builder = builder.Int(key, n)
		built = append(built, key, strconv.Itoa(n))
	}
	addSeveral := func(values *rapid.Generator[string]) {
		for _, key := range rapid.SliceOfN(names, 0, 5).Draw(t, "keys") {
			add(key, values)
		}
	}
	switch kind := rapid.SampledFrom([]string{"line", "block", "put", "get_result", "abort", "publish_name"}).Draw(t, "kind"); kind {
	case "line":
		start(wire.Line, names.Draw(t, "cmd"))
		addSeveral(words)
	case "block":
		start(wire.Block, names.Draw(t, "cmd"))
		addSeveral(texts)
	case "put":
		start(wire.Line, kind)
		add("kvsname", words)
		add("key", words)
		add("value", texts)
	case "get_result":
		start(wire.Line, kind)
		addNumber("rc")
		add("value", texts)
	case "abort":
		start(wire.Line, kind)
		addNumber("exitcode")
		add("message", texts)
	case "publish_name":
		start(wire.Line, kind)
		add("service", texts.Filter(func(text string) bool { return !strings.Contains(text, " port=") }))
		add("port", texts)
	}
	return builder.End(), built
}

func TestWhatIsBuiltIsDecoded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stream []byte
		want := reading{Messages: make([]message, rapid.IntRange(1, 6).Draw(t, "messages"))}
		for i := range want.Messages {
			stream, want.Messages[i] = appendMessage(t, stream)
		}
		if diff := cmp.Diff(want, read(string(stream))); diff != "" {
			t.Fatalf("%q (-built +decoded):\n%s", stream, diff)
		}
	})
}

func TestWhereTheBytesAreSplitMakesNoDifference(t *testing.T) {
	noise := joined(slices.Concat(fragments, []string{"\n", "\ncmd=", "\nmcmd=", "\nendcmd\n"}), 30)
	rapid.Check(t, func(t *rapid.T) {
		valid, _ := appendMessage(t, nil)
		text := string(valid) + noise.Draw(t, "noise")
		whole := read(text)
		var single []string
		for cut := range len(text) {
			single = append(single, text[cut:cut+1])
			if diff := cmp.Diff(whole, read(text[:cut], text[cut:])); diff != "" {
				t.Fatalf("%q cut at %d (-whole +cut):\n%s", text, cut, diff)
			}
		}
		if diff := cmp.Diff(whole, read(single...)); diff != "" {
			t.Fatalf("%q a byte at a time (-whole +cut):\n%s", text, diff)
		}
	})
}
