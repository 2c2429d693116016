package wire_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/wire"
)

// readEitherWay returns what a decoder makes of text, which must not depend on where it is cut.
func readEitherWay(t *testing.T, decoder wire.Decoder, text string, cut uint) reading {
	cut %= uint(len(text) + 1)
	whole, parted := readWith(decoder, text), readWith(decoder, text[:cut], text[cut:])
	if whole.Rest != parted.Rest || whole.Err != parted.Err || !slices.EqualFunc(whole.Messages, parted.Messages, slices.Equal) {
		t.Errorf("whole it is %q, and cut at %d %q", whole, cut, parted)
	}
	return whole
}

func FuzzLines(f *testing.F) {
	for i, quirk := range quirks {
		f.Add(quirk.text+quirk.text, uint(i))
	}
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		whole := readEitherWay(t, wire.Decoder{}, text, cut)
		if strings.Contains(whole.Rest, "\n") && !strings.HasPrefix(whole.Rest, "mcmd=") {
			t.Errorf("a whole line is left over in %q", whole.Rest)
		}
		for _, part := range slices.Concat(whole.Messages...) {
			if strings.Contains(part, "\n") || !strings.Contains(text, part) {
				t.Errorf("%q is not a part of one line", part)
			}
		}
		value, _, _ := strings.Cut(text[:min(len(text), 64<<10)], "\n")
		line := wire.Line(nil, "put").Text("kvsname", "n").Text("key", "k").Text("value", value).End()
		got := read(string(wire.Block(line, "spawn").Text("arg1", value).End()))
		if !slices.EqualFunc(got.Messages, []message{{"put", "kvsname", "n", "key", "k", "value", value}, {"spawn", "arg1", value}}, slices.Equal) {
			t.Errorf("the value %q came back as %q", value, got)
		}
	})
}

func FuzzFrames(f *testing.F) {
	f.Add("    23cmd=fullinit;pmirank=0;14    cmd=job-getid;cmd=init\n     0", uint(3))
	f.Add("29    cmd=p;k=a;;b c=d;;;stray;e=;x1 2 3 cmd=x\n12\n999999cmd=", uint(20))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		decoder := wire.Decoder{Frames: true}
		whole := readEitherWay(t, decoder, text, cut)
		if kept := strings.Join(slices.Concat(whole.Messages...), "") + whole.Rest; len(kept) > len(text) {
			t.Errorf("%q is more than came", whole)
		}
		value := text[:min(len(text), 64<<10)]
		got := readEitherWay(t, decoder, string(wire.Frame(nil, value).Text("k", value).Text("last", value).End()), cut)
		if !slices.EqualFunc(got.Messages, []message{{value, "k", value, "last", value}}, slices.Equal) {
			t.Errorf("the value %q came back as %q", value, got)
		}
	})
}
