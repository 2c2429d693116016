package wire_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/wire"
)

// A message is a copy of a wire.Message: its command, and then each key and value in turn.
type message []string

func copyOf(m *wire.Message) message {
	flat := message{string(m.Cmd)}
	for _, field := range m.Fields {
		flat = append(flat, string(field.Key), string(field.Value))
	}
	return flat
}

// A reading is all that a Decoder made of a stream.
type reading struct {
	Messages []message
	Rest     string // what is not yet a message
	Err      string
}

// read gives one Decoder the pieces in turn, as a connection would.
func read(pieces ...string) reading { return readWith(wire.Decoder{}, pieces...) }

func readWith(decoder wire.Decoder, pieces ...string) reading {
	var (
		pending []byte
		result  reading
	)
	for _, piece := range pieces {
		pending = append(pending, piece...)
		for {
			m, length, err := decoder.Decode(pending)
			if err != nil {
				result.Err = err.Error()
				return result
			}
			if m == nil {
				break
			}
			result.Messages = append(result.Messages, copyOf(m))
			pending = pending[length:]
		}
	}
	result.Rest = string(pending)
	return result
}

var quirks = []struct {
	name, text string
	want       message
}{
	{"no fields", "cmd=barrier_in\n", message{"barrier_in"}},
	{"fields keep their order", "cmd=get key=k kvsname=n\n", message{"get", "key", "k", "kvsname", "n"}},
	{"command last", "key=k cmd=get\n", message{"get", "key", "k"}},
	{"repeats", "cmd=get key=a key=b cmd=put\n", message{"get", "key", "a", "key", "b", "cmd", "put"}},
	{"extra spaces", "  cmd=get   key=k \n", message{"get", "key", "k"}},
	{"stray words", "cmd=get stray =x key=k\n", message{"get", "key", "k"}},
	{"empty line", "\n", message{""}},
	{"no command", "GET / HTTP/1.0\r\n", message{""}},
	{"a word splits at its first equals sign", "cmd=put key=k value=segments=9\n", message{"put", "key", "k", "value", "segments=9"}},
	{"punctuation", "cmd=put key=-a[0] value=#$[]/(),\n", message{"put", "key", "-a[0]", "value", "#$[]/(),"}},
	{"no escapes", "cmd=get key=a\\ b=%20\x00\xff\n", message{"get", "key", `a\`, "b", "%20\x00\xff"}},
	{"the empty put of MPICH 4", "cmd=put kvsname=n key= value=\n", message{"put", "kvsname", "n", "key", "", "value", ""}},

	{"a value runs to the end", "cmd=put kvsname=n key=k value= a  key=b \n", message{"put", "kvsname", "n", "key", "k", "value", " a  key=b "}},
	{"a value ends at a field that put still needs", "cmd=put value=a b key=k kvsname=n\n", message{"put", "value", "a b", "key", "k", "kvsname", "n"}},
	{"a value is a word in other commands", "cmd=get value=a b key=k\n", message{"get", "value", "a", "key", "k"}},
	{"a result runs to the end", "cmd=get_result rc=0 value=a rc=1\n", message{"get_result", "rc", "0", "value", "a rc=1"}},
	{"a result before its rc is a word", "cmd=get_result value=a found=TRUE rc=0\n", message{"get_result", "value", "a", "found", "TRUE", "rc", "0"}},
	{"a listed value", "cmd=getbyidx_results rc=0 key=k val=a b\n", message{"getbyidx_results", "rc", "0", "key", "k", "val", "a b"}},
	{"an abort's message", "cmd=abort exitcode=7 message=a exitcode=8\n", message{"abort", "exitcode", "7", "message", "a exitcode=8"}},
	{"an abort's message before its code", "cmd=abort message=a b exitcode=7\n", message{"abort", "message", "a b", "exitcode", "7"}},
	{"a service runs up to its port", "cmd=publish_name service=my svc port=a b\n", message{"publish_name", "service", "my svc", "port", "a b"}},
	{"a port runs up to its service", "cmd=publish_name port=a b service=my svc\n", message{"publish_name", "port", "a b", "service", "my svc"}},
	{"a service to look up", "cmd=lookup_name service=my svc\n", message{"lookup_name", "service", "my svc"}},
	{"a service to withdraw", "cmd=unpublish_name service=my svc\n", message{"unpublish_name", "service", "my svc"}},
	{"a port that was found", "cmd=lookup_result rc=0 port=a b\n", message{"lookup_result", "rc", "0", "port", "a b"}},
	{"a port as Hydra answers", "cmd=lookup_result port=p info=ok rc=0\n", message{"lookup_result", "port", "p", "info", "ok", "rc", "0"}},

	{"a block", "mcmd=spawn\nnprocs=2\narg1= a b=c \narg2=\nendcmd\n", message{"spawn", "nprocs", "2", "arg1", " a b=c ", "arg2", ""}},
	{"an empty block", "mcmd=spawn\nendcmd\n", message{"spawn"}},
	{"endcmd as a value", "mcmd=spawn\narg1=endcmd\nendcmd=1\nendcmd\n", message{"spawn", "arg1", "endcmd", "endcmd", "1"}},
	{"a loose block", "mcmd=spawn \n\nstray\n nprocs=2\n endcmd \n", message{"spawn", "nprocs", "2"}},
	{"endcmd outside a block", "endcmd\n", message{""}},
}

func TestDecodeReadsWhatRealPeersSend(t *testing.T) {
	for _, quirk := range quirks {
		t.Run(quirk.name, func(t *testing.T) {
			want := reading{Messages: []message{quirk.want, {"next"}}, Rest: "cmd=unfinished"}
			if diff := cmp.Diff(want, read(quirk.text+"cmd=next\ncmd=unfinished")); diff != "" {
				t.Errorf("%q (-want +got):\n%s", quirk.text, diff)
			}
		})
	}
}

func TestGetAndIntFindTheFirstField(t *testing.T) {
	var decoder wire.Decoder
	m, _, err := decoder.Decode([]byte("cmd=x n=7 n=8 negative=-1 empty= word=7x huge=99999999999999999999\n"))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []struct {
		key, text       string
		n               int
		found, isNumber bool
	}{
		{"n", "7", 7, true, true},
		{"negative", "-1", -1, true, true},
		{"empty", "", 0, true, false},
		{"word", "7x", 0, true, false},
		{"huge", "99999999999999999999", 0, true, false},
		{"absent", "", 0, false, false},
	} {
		if text, found := m.Get(want.key); string(text) != want.text || found != want.found {
			t.Errorf("Get(%q) = %q, %v; want %q, %v", want.key, text, found, want.text, want.found)
		}
		if n, isNumber := m.Int(want.key); n != want.n || isNumber != want.isNumber {
			t.Errorf("Int(%q) = %d, %v; want %d, %v", want.key, n, isNumber, want.n, want.isNumber)
		}
	}
}

func TestLimits(t *testing.T) {
	const maxLine, maxBlock = 128 << 10, 4 << 20
	line := func(length int) string { return "a=" + strings.Repeat("x", length-len("a=\n")) + "\n" }
	block := func(length int) string {
		const start, end, each = "mcmd=spawn\n", "endcmd\n", 100_000
		inside := length - len(start+end)
		return start + strings.Repeat(line(each), inside/each) + line(inside%each) + end
	}
	for _, test := range []struct {
		name, text string
		messages   int
		limit      string // that the error names
	}{
		{"the longest line", line(maxLine), 1, ""},
		{"two of them", line(maxLine) + line(maxLine), 2, ""},
		{"the longest line before its line feed", line(maxLine)[:maxLine-1], 0, ""},
		{"a line one byte longer", line(maxLine + 1), 0, "128 KiB"},
		{"that line before its line feed", line(maxLine + 1)[:maxLine], 0, "128 KiB"},
		{"the longest line in a block", "mcmd=spawn\n" + line(maxLine) + "endcmd\n", 1, ""},
		{"a longer line in a block", "mcmd=spawn\n" + line(maxLine+1) + "endcmd\n", 0, "128 KiB"},
		{"the largest block", block(maxBlock), 1, ""},
		{"a block one byte larger", block(maxBlock + 1), 0, "4 MiB"},
		{"that block before its line feed", block(maxBlock + 1)[:maxBlock], 0, "4 MiB"},
	} {
		t.Run(test.name, func(t *testing.T) {
			for _, cut := range []int{0, len(test.text) / 2, len(test.text) - 1} {
				got := read(test.text[:cut], test.text[cut:])
				if len(got.Messages) != test.messages || (got.Err == "") != (test.limit == "") || !strings.Contains(got.Err, test.limit) {
					t.Errorf("cut at %d: %d messages and error %q, want %d and %q", cut, len(got.Messages), got.Err, test.messages, test.limit)
				}
			}
		})
	}
}

func TestAFreakMessageDoesNotEnlargeTheDecoderForGood(t *testing.T) {
	var decoder wire.Decoder
	freak, _, err := decoder.Decode([]byte("cmd=put" + strings.Repeat(" a=b", 10_000) + "\n"))
	if err != nil || len(freak.Fields) != 10_000 {
		t.Fatalf("the freak was not decoded: %v", err)
	}
	usual, _, err := decoder.Decode([]byte("cmd=get key=k\n"))
	if err != nil || cap(usual.Fields) > 100 {
		t.Errorf("room for %d fields is kept, error %v", cap(usual.Fields), err)
	}
}

func TestARequestAndItsReplyAllocateNothing(t *testing.T) {
	var decoder wire.Decoder
	request, reply := []byte("cmd=put kvsname=n key=k number=1234 value=a b\n"), make([]byte, 0, 100)
	allocations := testing.AllocsPerRun(100, func() {
		m, _, _ := decoder.Decode(request)
		n, _ := m.Int("number")
		value, _ := m.Get("value")
		reply = wire.Line(reply[:0], "result").Int("rc", n).Text("value", string(value)).End()
	})
	if want := "cmd=result rc=1234 value=a b\n"; allocations != 0 || string(reply) != want {
		t.Errorf("%q took %v allocations, want %q and none", reply, allocations, want)
	}
}
