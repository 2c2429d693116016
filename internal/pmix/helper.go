package pmix

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

const helperName = "muster-pmix"

// What a user has to do about a part that is missing.
var (
	ErrNoHelper  = errors.New("Muster's helper " + helperName + " is missing: install libpmix-dev (pmix-devel), and then Muster by make install, since go install leaves it out") //nolint:staticcheck // a name
	ErrNoLibrary = errors.New(program.LibpmixName + " is missing: install libpmix2 (pmix), or name it in MUSTER_LIBPMIX")
)

// FindHelper returns the helper that belongs to this program, or "". An agent may be a copy, so it also tries the usual prefixes.
// It may block.
func FindHelper(isAgent bool) string {
	self, _ := os.Executable() // The keeper could not have been started without it.
	folders := []string{filepath.Dir(self), filepath.Join(self, "../../libexec/muster")}
	if isAgent {
		folders = append(folders, "/usr/local/libexec/muster", "/usr/libexec/muster")
	}
	installer := sys.Installer()
	for _, folder := range folders {
		if path := filepath.Join(folder, helperName); sys.IsTrustedFile(path, installer) {
			return path
		}
	}
	return ""
}

// A Launch says how to start a helper.
type Launch struct {
	Path       string
	Program    []byte // in place of Path, if it was sent
	Library    string
	Folder     string // private, for libpmix's files
	Host       string
	Supervisor *sys.Supervisor

	// ReportsEveryFence includes those that libpmix could end by itself, since all their members are on the node.
	ReportsEveryFence bool
}

func (l Launch) cannotRun(cause error) error {
	if failed, found := errors.AsType[*fs.PathError](cause); found {
		cause = failed.Err
	}
	if errors.Is(cause, unix.ENOENT) { // The file itself is there.
		cause = errors.New("its C library's loader is missing")
	}
	if l.Program != nil {
		return fmt.Errorf("the PMIx helper %s that mpiexec has sent cannot run: %w; build and install Muster on that host", helperName, cause)
	}
	return fmt.Errorf("the PMIx helper %s cannot run: %w", l.Path, cause)
}

// A Helper is a running muster-pmix. It exits when its link closes.
type Helper struct {
	how     Launch
	process *os.Process
	wait    func() error
	socket  *os.File
	stderr  *sys.StderrTail

	// Attach sets these.
	events HelperEvents
	link   *link.Link // is nil until the helper has greeted
	unsent []any
}

// HelperEvents are called on the loop.
type HelperEvents struct {
	Received func(message any)
	Ended    func(cause error) // the last call
}

// ForkHelper starts a helper. It may block. Attach or Discard must follow.
func ForkHelper(how Launch) (*Helper, error) {
	ours, theirs, err := sys.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	stderr := new(sys.StderrTail)
	command := &exec.Cmd{
		Path: how.Path, Args: []string{helperName, how.Library, how.Folder, how.Host}, Stdin: theirs, Stderr: stderr,
		Env:         spec.Env(os.Environ()).WithoutOuterJob(),
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, // That keeps it out of the way of Ctrl-C.
	}
	if how.ReportsEveryFence {
		command.Env = spec.Env(command.Env).With("PMIX_MCA_pmix_server_fence_localonly_opt", "0")
	}
	if how.Program != nil {
		program, err := sys.RunFromMemory(command, how.Program)
		if err != nil {
			return nil, errors.Join(err, ours.Close())
		}
		defer program.Close()
	}
	wait, err := how.Supervisor.Start(command)
	if err != nil {
		return nil, errors.Join(how.cannotRun(err), ours.Close())
	}
	return &Helper{how: how, process: command.Process, wait: wait, socket: ours, stderr: stderr}, nil
}

// Discard ends a helper that is not attached. It blocks.
func (h *Helper) Discard() {
	h.Kill()
	_ = h.socket.Close()
	_ = h.wait() // It can only say that the helper was killed.
}

// Attach gives the helper to a loop, and does not wait for its greeting.
func (h *Helper) Attach(loop *ioloop.Loop, events HelperEvents) {
	h.events = events
	go func() { // It ends with the helper.
		cause := h.run(loop)
		loop.Post(func() { events.Ended(cause) })
	}()
}

// run returns why the helper has ended. It blocks until then.
func (h *Helper) run(loop *ioloop.Loop) error {
	l, err := link.Open(h.socket)
	if err == nil {
		loop.Post(func() { h.greeted(loop, l) })
		return fmt.Errorf("the PMIx helper %s (pid %d) has ended: %w", helperName, h.process.Pid, h.awaitEnd(nil))
	}
	_ = h.socket.Close()
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
		err = nil // Its own words say more.
	}
	return h.how.cannotRun(h.awaitEnd(err))
}

// awaitEnd returns a cause that is known already, or else the helper's status. It adds the helper's last words to either.
func (h *Helper) awaitEnd(known error) error {
	cause := cmp.Or(known, h.wait(), errors.New("exit status 0"))
	if line := h.stderr.String(); line != "" {
		return fmt.Errorf("%w: %s", cause, line)
	}
	return cause
}

func (h *Helper) greeted(loop *ioloop.Loop, l *link.Link) {
	h.link = l
	l.Attach(loop, HelperTypes(), h)
	for _, message := range h.unsent {
		l.Send(message)
	}
	h.unsent = nil
}

// Send passes a message to the helper.
func (h *Helper) Send(message any) {
	if h.link == nil {
		h.unsent = append(h.unsent, message)
	} else {
		h.link.Send(message)
	}
}

// Kill ends the helper, which keeps nothing that a clean exit would save.
func (h *Helper) Kill() { _ = h.process.Kill() }

// Received is part of [link.Handler].
func (h *Helper) Received(message any) { h.events.Received(message) }

// Closed is part of [link.Handler]. The helper exits when it sees that, if it has not already.
func (*Helper) Closed(error) {}
