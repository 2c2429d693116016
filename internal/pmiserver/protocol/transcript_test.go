package protocol_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmiserver/protocol"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/kvs"
)

var rewrite = flag.Bool("rewrite", false, "write what the server does into the transcripts")

// A conn acts as an ioloop.Conn does, without the socket.
type conn struct {
	session        *protocol.Session
	input          []byte
	paused, resume bool
	write          func([]byte)
	refusesFiles   bool
}

func (c *conn) Write(data []byte) { c.write(data) }
func (c *conn) PassesFiles() bool { return true }

func (c *conn) WriteFiles(data []byte, fds []int) bool {
	if !c.refusesFiles {
		c.write(fmt.Appendf(nil, "%s with %v", bytes.TrimSuffix(data, []byte("\n")), fds))
	}
	return !c.refusesFiles
}

func (c *conn) Pause()  { c.paused = true }
func (c *conn) Resume() { c.paused, c.resume = false, true }

func (c *conn) feed(data string) {
	c.input, c.resume = append(c.input, data...), false
	for len(c.input) > 0 && !c.paused {
		used := c.session.Received(c.input)
		if used == 0 {
			return
		}
		c.input = c.input[used:]
	}
}

// A stage is a node that serves ranks 0 and 2 of a group of three, and writes down what its server does.
type stage struct {
	server   *protocol.Server
	conns    [3]*conn
	lines    []string
	question msg.Answer // the address of the answer to the last request
	fenced   kvs.Version
	barriers []string // that have been reported, and not ended
	lastFD   int
}

func (s *stage) Share(data []byte) (fd int, ok bool) {
	s.lastFD++
	s.lines = append(s.lines, fmt.Sprintf("memory< %d holds %d bytes", s.lastFD, len(data)))
	return s.lastFD, !bytes.Contains(data, []byte("unshareable"))
}

func (s *stage) Unshare(fd int) { s.lines = append(s.lines, fmt.Sprintf("memory< %d is closed", fd)) }

func newStage(t testing.TB) *stage {
	s := new(stage)
	s.server = protocol.New(hclog.NewNullLogger(), kvs.NewStore(1<<20), s, time.Now, s.reported)
	err := s.server.Add(msg.Launch{
		Size: 3, Ranks: []int{0, 2}, Apps: []spec.App{{Ranks: 1}, {Ranks: 2}}, Space: "own", Map: "(vector,(0,2,1))",
		Facts: []kvs.Pair{{Key: "PMI_process_mapping", Value: "(vector,(0,2,1),(0,1,1))"}}, Preput: []kvs.Pair{{Key: "gift", Value: "42"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *stage) reported(report msg.Report) {
	switch report := report.(type) {
	case msg.Request:
		s.question = msg.Answer{Proc: report.Proc, ID: report.ID}
	case msg.Spawn:
		s.question = msg.Answer{Proc: report.Proc, ID: report.ID}
	case msg.Fence:
		s.fenced, s.barriers = report.Version, append(s.barriers, report.Barrier.Name)
	}
	s.lines = append(s.lines, "job< "+describe(report))
}

func describe(report msg.Report) string {
	switch r := report.(type) {
	case msg.Request:
		op := [...]string{"get", "put", "getbyidx", "create", "destroy", "publish", "lookup", "unpublish", "put-attribute", "get-attribute", "await-attribute", "topology", "reinit"}[r.Op]
		return fmt.Sprintf("%v asks %s space=%q %q position=%d", r.Proc, op, r.Space, r.Pair, r.Position)
	case msg.Spawn:
		text := fmt.Sprintf("%v spawns with %q", r.Proc, r.Preput)
		for _, c := range r.Commands {
			text += fmt.Sprintf(", %d of %q %q", c.Ranks, c.Args, c.Info)
		}
		return text
	case msg.Fence:
		return fmt.Sprintf("fence %q", r.Puts) + describeBarrier(r.Barrier)
	case msg.Waiting:
		return "waiting" + describeBarrier(r.Barrier)
	case msg.Aborted:
		return fmt.Sprintf("%v aborts with %d %q", r.Proc, r.Code, r.Text)
	case msg.Violated:
		return fmt.Sprintf("%v violates: %s", r.Proc, r.Cause)
	default:
		return fmt.Sprintf("%T %v", r, r)
	}
}

func describeBarrier(b msg.Barrier) string {
	if b.Name == "" {
		return ""
	}
	return fmt.Sprintf(" in %s of %v", b.Name, b.Members)
}

func (s *stage) conn(rank int) *conn {
	if s.conns[rank] == nil {
		c := &conn{write: func(data []byte) {
			s.lines = append(s.lines, fmt.Sprintf("%d< %s", rank, strings.TrimSuffix(string(data), "\n")))
		}}
		c.session, s.conns[rank] = s.server.Open(msg.Proc{Rank: rank}, c), c
	}
	return s.conns[rank]
}

// obey takes `fence KEY=VALUE...` for the oldest open fence, `watch`, `died RANK`,
// `answer [KEY=VALUE]` or `refuse REASON`. A value of 3*x is xxx.
func (s *stage) obey(order string) {
	words := strings.Fields(order)
	var pairs []kvs.Pair
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		if count, unit, isRepeat := strings.Cut(value, "*"); isRepeat {
			times, _ := strconv.Atoi(count)
			value = strings.Repeat(unit, times)
		}
		pairs = append(pairs, kvs.Pair{Key: key, Value: value})
	}
	answer := s.question
	switch words[0] {
	case "fence":
		if len(s.barriers) > 0 {
			name := s.barriers[0]
			s.barriers = s.barriers[1:]
			s.server.FenceDone(msg.FenceDone{Barrier: msg.BarrierID{Name: name}, Changes: pairs, Seen: s.fenced})
		}
	case "died":
		s.server.RankDied(msg.RankDied{Proc: msg.Proc{Rank: int(words[1][0] - '0')}})
	case "watch":
		s.server.WatchBarriers(msg.WatchBarriers{})
	case "answer":
		answer.Pair = append(pairs, kvs.Pair{})[0]
		s.server.Answer(answer)
	case "refuse":
		answer.Failure = strings.Join(words[1:], " ")
		s.server.Answer(answer)
	}
	s.resume()
}

func (s *stage) resume() {
	for _, c := range s.conns {
		if c != nil && c.resume {
			c.feed("")
		}
	}
}

// play acts out the lines `RANK> REQUEST`, `RANK closes|is-full|has-room` and `job> ORDER`, and fills in those with `<`.
// A request that ends in a semicolon is sent as a frame.
func play(t *testing.T, transcript string, pieceSize int) string {
	s := newStage(t)
	for line := range strings.SplitSeq(transcript, "\n") {
		who, text, _ := strings.Cut(line, " ")
		if strings.HasSuffix(who, "<") {
			continue
		}
		s.lines = append(s.lines, line)
		rank, err := strconv.Atoi(strings.TrimSuffix(who, ">"))
		switch {
		case who == "job>":
			s.obey(text)
		case err == nil && text == "closes":
			s.conn(rank).session.Close()
			s.conns[rank] = nil
		case err == nil && (text == "is-full" || text == "has-room"):
			s.conn(rank).refusesFiles = text == "is-full"
		case err == nil:
			for text = onTheWire(text); text != ""; text = text[min(pieceSize, len(text)):] {
				s.conn(rank).feed(text[:min(pieceSize, len(text))])
			}
		}
		s.resume()
	}
	return strings.Join(s.lines, "\n")
}

// onTheWire completes a request of a transcript, as a frame or a line.
func onTheWire(request string) string {
	if strings.HasSuffix(request, ";") {
		return fmt.Sprintf("%-6d%s", len(request), request)
	}
	return request + "\n"
}

func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob(testenv.Testdata(t, "transcripts") + "/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err == nil && *rewrite {
				want = []byte(play(t, string(want), 1<<20))
				err = os.WriteFile(file, want, 0o644)
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, pieceSize := range []int{1 << 20, 7, 1} {
				if diff := cmp.Diff(string(want), play(t, string(want), pieceSize)); diff != "" {
					t.Fatalf("in pieces of %d bytes (-want +got):\n%s", pieceSize, diff)
				}
			}
		})
	}
}
