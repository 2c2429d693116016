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
func FindHelper(isAgent bool) string {
	self, _ := os.Executable() // the keeper could not have been started without it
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
	Path    string
	Program []byte // in place of Path, if it was sent
	Library string
	Folder  string // private, for libpmix's files
	Host    string
	Helpers *sys.Supervisor
}

func (l Launch) cannotRun(cause error) error {
	if failed, found := errors.AsType[*fs.PathError](cause); found {
		cause = failed.Err
	}
	if errors.Is(cause, unix.ENOENT) { // the file itself is there
		cause = errors.New("its C library's loader is missing")
	}
	if l.Program != nil {
		return fmt.Errorf("the PMIx helper %s that mpiexec has sent cannot run: %w; build and install Muster on that host", helperName, cause)
	}
	return fmt.Errorf("the PMIx helper %s cannot run: %w", l.Path, cause)
}

// A Helper is a running muster-pmix. It exits when its link closes.
type Helper struct {
	loop    *ioloop.Loop
	process *os.Process
	link    *link.Link // nil until it has greeted
	unsent  []any
	receive func(message any)
}

// HelperEvents are called on the loop.
type HelperEvents struct {
	Received func(message any)
	Ended    func(cause error) // the last call
}

// StartHelper starts a helper, and does not wait for it.
func StartHelper(loop *ioloop.Loop, how Launch, events HelperEvents) (*Helper, error) {
	ours, theirs, err := sys.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	stderr := new(sys.StderrTail)
	command := &exec.Cmd{
		Path: how.Path, Args: []string{helperName, how.Library, how.Folder, how.Host}, Stdin: theirs, Stderr: stderr,
		Env:         spec.Env(os.Environ()).WithoutOuterJob(),
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, // out of the way of Ctrl-C
	}
	if how.Program != nil {
		program, err := sys.RunFromMemory(command, how.Program)
		if err != nil {
			return nil, errors.Join(err, ours.Close())
		}
		defer program.Close()
	}
	wait, err := how.Helpers.Start(command)
	if err != nil {
		return nil, errors.Join(how.cannotRun(err), ours.Close())
	}
	h := &Helper{loop: loop, process: command.Process, receive: events.Received}
	go func() {
		l, greetErr := link.Open(ours)
		greeted := greetErr == nil
		if greeted {
			loop.Post(func() { h.attach(l) })
		} else if _ = ours.Close(); errors.Is(greetErr, io.EOF) || errors.Is(greetErr, unix.ECONNRESET) || errors.Is(greetErr, unix.EPIPE) {
			greetErr = nil // its own words say more
		}
		cause := cmp.Or(greetErr, wait(), errors.New("exit status 0"))
		if line := stderr.String(); line != "" {
			cause = fmt.Errorf("%w: %s", cause, line)
		}
		if greeted {
			cause = fmt.Errorf("the PMIx helper %s (pid %d) has ended: %w", helperName, h.process.Pid, cause)
		} else {
			cause = how.cannotRun(cause)
		}
		loop.Post(func() { events.Ended(cause) })
	}()
	return h, nil
}

func (h *Helper) attach(l *link.Link) {
	h.link = l
	l.Attach(h.loop, HelperTypes(), h)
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
func (h *Helper) Received(message any) { h.receive(message) }

// Closed is part of [link.Handler]. The helper exits when it sees that, if it has not already.
func (*Helper) Closed(error) {}
