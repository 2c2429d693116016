package console

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/ioloop"
)

// A scene is a console whose stdout and stderr are files in the working directory, and whose looks at a name wait until
// the test lets them go, as they would in a shared folder that does not answer.
type scene struct {
	*Console
	*systemFiles
	loop    *ioloop.Loop
	t       *testing.T
	answers chan struct{} // Closing it lets every look go.
	credit  int
}

func newScene(t *testing.T, options spec.Output) *scene {
	t.Chdir(t.TempDir())
	eventLoop, err := ioloop.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { eventLoop.Close() })
	var fds [msg.Streams]int
	for stream, name := range []string{"stdout", "stderr"} {
		fds[stream], err = sys.OpenToAppend(name, true)
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { sys.Close(fds[:]...) })
	s := &scene{t: t, answers: make(chan struct{})}
	s.loop = eventLoop
	s.systemFiles = newSystemFiles(loop.Over(eventLoop), fds)
	s.Console = New(Config{Loop: loop.Over(eventLoop), Files: s, Listener: s, Command: "mpiexec", Options: options, HostOf: func(int) string { return "host" }, Ranks: 2})
	return s
}

func (s *scene) Pace(_ int, order msg.Order)        { s.credit += order.(msg.Credit).Bytes }
func (s *scene) WriteFailed(name string, err error) { s.t.Errorf("write to %s: %v", name, err) }
func (s *scene) Idle()                              { s.loop.Stop() }

func (s *scene) Identify(name string, done func(sys.FileID)) {
	s.config.Loop.Go(func() { <-s.answers }, func() { s.systemFiles.Identify(name, done) })
}

// run runs the story on the loop, and then the loop until the console is idle.
func (s *scene) run(story func()) {
	s.loop.Defer(story)
	s.loop.After(testenv.Patience, func() {
		s.t.Error("the console never became idle")
		s.loop.Stop()
	})
	if err := s.loop.Run(); err != nil {
		s.t.Fatal(err)
	}
}

// write has a rank on the node of the same number write to stdout. An empty text ends the stream.
func (s *scene) write(rank int, text string) {
	data := []byte(text)
	s.Write(rank, msg.Output{Proc: msg.Proc{Rank: rank}, Stream: msg.Stdout, Data: data})
	clear(data)
}

func (s *scene) has(name, want string) {
	s.t.Helper()
	if got, err := os.ReadFile(name); err != nil || string(got) != want {
		s.t.Errorf("%s has %.80q, %v; want %.80q", name, got, err, want)
	}
}

func (s *scene) link(target, name string) {
	if err := os.Symlink(target, name); err != nil {
		s.t.Fatal(err)
	}
}

func TestOutputWaitsForALookAtItsFileAndTheLoopDoesNot(t *testing.T) {
	s := newScene(t, spec.Output{OutFile: "out%r"})
	flood := strings.Repeat("line\n", msg.OutputWindow/5)
	s.run(func() {
		s.Begin(0, msg.Proc{Rank: 0})
		s.Begin(2, msg.Proc{Rank: 2})
		s.write(0, flood)
		s.write(1, "last words of a lost node")
		s.Abandon(1)
		if s.IsIdle() || s.credit > 0 {
			t.Errorf("with output waiting, IsIdle is %v, and %d bytes of credit are given", s.IsIdle(), s.credit)
		}
		close(s.answers)
	})
	s.has("out0", flood)
	s.has("out1", "last words of a lost node")
	s.has("out2", "")
	if s.credit != len(flood) {
		t.Errorf("%d bytes of credit, want %d", s.credit, len(flood))
	}
}

func TestANameForStdoutSharesItsOutlet(t *testing.T) {
	for _, checked := range [][]int{nil, {0, 1}} {
		s := newScene(t, spec.Output{OutFile: "out%r", Tee: true})
		s.link("stdout", "out0")
		s.link("stdout", "out1")
		if err := errors.Join(os.WriteFile("stdout", []byte("earlier\n"), 0o644), s.CheckFiles(checked)); err != nil {
			t.Fatal(err)
		}
		s.run(func() {
			s.write(0, "a")
			s.write(1, "b\n")
			s.write(0, "c\n")
			close(s.answers)
		})
		if got, _ := os.ReadFile("stdout"); string(got) != "earlier\nb\nac\n" && string(got) != "earlier\nac\nb\n" {
			t.Errorf("with the files of %v checked, stdout has %q", checked, got)
		}
	}
}

func TestAMessageFollowsTheOutputInACheckedFile(t *testing.T) {
	s := newScene(t, spec.Output{OutFile: "stderr"})
	if err := s.CheckFiles([]int{0}); err != nil {
		t.Fatal(err)
	}
	s.run(func() {
		s.write(0, "last words\n")
		s.Say("verdict")
	})
	s.has("stderr", "last words\nmpiexec: verdict\n")
}

func TestALookThatNeverEndsIsGivenUp(t *testing.T) {
	s := newScene(t, spec.Output{OutFile: "out", Tee: true})
	defer close(s.answers)
	s.run(func() {
		s.write(0, "shown\n")
		s.LimitPatience(0)
	})
	if err := testenv.Eventually(func() error { // With no patience the console does not wait for stdout either.
		if got, _ := os.ReadFile("stdout"); string(got) != "shown\n" {
			return fmt.Errorf("stdout has %q", got)
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat("out"); err == nil {
		t.Error("the file was opened without an answer")
	}
}
