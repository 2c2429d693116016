package protocol_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/wire"
)

// FuzzRequests has two ranks send the same bytes, one of them whole and then in pieces.
func FuzzRequests(f *testing.F) {
	f.Add("cmd=init pmi_version=1\ncmd=put kvsname=own key=k value=a b\ncmd=getbyidx kvsname=own idx=0\ncmd=barrier_in\ncmd=abort\n", uint8(0))
	f.Add("mcmd=spawn\nnprocs=1\nexecname=a\ntotspawns=1\nspawnssofar=1\nargcnt=9999999999\nendcmd\n", uint8(4))
	f.Add("mcmd=put\nkvsname=own\nkey=a b\nvalue=c\nendcmd\ncmd=getbyidx kvsname=own idx=9223372036854775807\n", uint8(9))
	f.Add("cmd=init pmi_version=2\n    14cmd=kvs-fence;26    cmd=kvs-put;key=;;;value=\n;cmd=getbyidx kvsname=own idx=0\ncmd=barrier_in group=0,2:1 snapshot=1\n", uint8(2))
	transcripts, _ := filepath.Glob(testenv.Testdata(f, "transcripts") + "/*.txt")
	for _, file := range transcripts {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		for _, request := range regexp.MustCompile(`(?m)^\d> (cmd=.*)`).FindAllStringSubmatch(string(text), -1) {
			f.Add("cmd=init pmi_version=2\n"+onTheWire(request[1]), uint8(0))
		}
	}
	descriptors := regexp.MustCompile(` with \[[\d ]+\]$`)
	f.Fuzz(func(t *testing.T, input string, pieceSize uint8) {
		whole, parted := serve(t, input, len(input)+1), serve(t, input, int(pieceSize)+1)
		if !slices.Equal(whole, parted) {
			t.Errorf("whole it gives %q, and in pieces %q", whole, parted)
		}
		for _, line := range whole {
			if who, reply, _ := strings.Cut(line, "< "); len(who) == 1 && !isOneMessage(descriptors.ReplaceAllString(reply, "")) {
				t.Errorf("bad reply %q", line)
			}
		}
	})
}

func serve(t *testing.T, input string, pieceSize int) (lines []string) {
	s := newStage(t)
	for piece := range slices.Chunk([]byte(input), pieceSize) {
		s.conn(0).feed(string(piece))
	}
	s.conn(2).feed(input)
	for _, order := range []string{"answer k=v", "fence k=v", "refuse no", "fence", "answer"} {
		s.obey(order)
	}
	return s.lines
}

func isOneMessage(reply string) bool {
	if strings.HasPrefix(reply, "cmd=") {
		reply += "\n"
	}
	message, length, _ := (&wire.Decoder{Frames: true}).Decode([]byte(reply))
	return message != nil && length == len(reply) && len(message.Cmd) > 0
}
