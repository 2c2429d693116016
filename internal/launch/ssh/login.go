package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// loginGrace is how long a login's process gets to end by itself, and then to obey its signal.
const loginGrace = time.Second

// A login is one process of ssh or a stand-in. As a stream, it is that process's stdin and stdout.
type login struct {
	program               string
	process               *os.Process
	endSignal             syscall.Signal // see shield
	stdin, stdout, stderr *os.File
	mark                  string // starts the lines of the script, as against those of the login's own files
	said                  *loginStderr

	reap   func()        // begins the wait for the process; it may be called often
	ended  chan struct{} // closed once the process is reaped and its stderr is read
	status error         // may be read once ended is closed
	ending sync.Once
}

// start starts the process, with a pipe for each of its standard streams.
func (l *login) start(supervisor *sys.Supervisor, command *exec.Cmd, blocked []syscall.Signal) (wait func() error, err error) {
	var theirs [3]*os.File
	var errs [3]error
	theirs[0], l.stdin, errs[0] = os.Pipe()
	l.stdout, theirs[1], errs[1] = os.Pipe()
	l.stderr, theirs[2], errs[2] = os.Pipe()
	defer closeFiles(theirs[:]...)
	command.Stdin, command.Stdout, command.Stderr = theirs[0], theirs[1], theirs[2]
	err = cmp.Or(errs[:]...)
	if err == nil {
		wait, err = supervisor.Start(command, blocked...)
	}
	if err != nil {
		closeFiles(l.stdin, l.stdout, l.stderr)
		return nil, err
	}
	l.process = command.Process
	return wait, nil
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// attend reads stderr and reaps the process. Waiting takes a thread, so it begins only at a sign of the end.
func (l *login) attend(wait func() error, ended func()) {
	stderrRead := make(chan struct{})
	l.reap = sync.OnceFunc(func() {
		go func() {
			l.status = wait()
			_ = l.stderr.SetReadDeadline(time.Now()) // a proxy or a master of ssh may hold it open for good
			<-stderrRead
			l.stderr.Close()
			close(l.ended)
			ended()
		}()
	})
	go func() {
		_, err := io.Copy(l.said, l.stderr)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			_, _ = l.said.Write(leftIn(l.stderr))
		}
		close(stderrRead)
		l.reap()
	}()
}

// leftIn returns what is in a non-blocking pipe now.
func leftIn(pipe *os.File) []byte {
	left, _ := sys.OnDescriptor(pipe, func(fd int) ([]byte, error) { return sys.LeftInPipe(fd), nil }) // a closed one holds nothing
	return left
}

// Read gives io.EOF only if the process has not failed, and else its reason.
func (l *login) Read(data []byte) (int, error) {
	n, err := sys.Polled(l.stdout).Read(data)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	ended := l.awaitEnd()
	if ended && l.status != nil {
		err = errors.New(l.reason(""))
	}
	return n, err
}

// Write hides a broken pipe, since Read will tell why it broke.
func (l *login) Write(data []byte) (int, error) {
	n, err := sys.Polled(l.stdin).Write(data)
	if errors.Is(err, unix.EPIPE) {
		return len(data), nil
	}
	return n, err
}

func (l *login) CloseWrite() error { return l.stdin.Close() }

// Close ends the process, and any Read or Write. It does not wait.
func (l *login) Close() error {
	l.ending.Do(func() {
		_ = l.process.Signal(l.endSignal) // it may have ended
		l.stdin.Close()
		l.stdout.Close()
		go func() {
			ended := l.awaitEnd()
			if !ended {
				_ = l.process.Kill()
			}
		}()
	})
	return nil
}

// abandon closes a login that has not finished, and first ends its proxies. A jump host's ssh would outlive it at its
// prompt, and take the keys that are meant for the user's shell. It may block.
func (l *login) abandon() {
	proxies := descendants(l.process.Pid)
	isAsking := slices.ContainsFunc(proxies, isPrompting)
	for _, pid := range proxies {
		_ = unix.Kill(pid, l.endSignal) // it may have ended
	}
	if isAsking {
		l.awaitEnd() // ssh ends when its proxy has, and so after the terminal has been restored.
	}
	_ = l.Close() // it has no error to give
}

func descendants(pid int) (all []int) {
	for _, child := range sys.Children(pid) {
		all = append(append(all, child), descendants(child)...)
	}
	return all
}

// awaitEnd gives the process loginGrace to end, and reports whether it has.
func (l *login) awaitEnd() bool {
	l.reap()
	select {
	case <-l.ended:
		return true
	case <-time.After(loginGrace):
		return false
	}
}

// reason says why the login's stdout has ended. The fallback is for a process that said nothing on stderr.
func (l *login) reason(fallback string) string {
	ended := l.awaitEnd()
	var exit *exec.ExitError
	said := l.said.String()
	switch {
	case said != "":
		return said
	case fallback != "":
		return fallback
	case !ended:
		return l.program + " has closed its output"
	case !errors.As(l.status, &exit):
		return l.program + " has ended"
	case exit.Exited():
		return fmt.Sprintf("%s ended with status %d", l.program, exit.ExitCode())
	default:
		return fmt.Sprintf("%s was killed by %s", l.program, unix.SignalName(exit.Sys().(syscall.WaitStatus).Signal()))
	}
}
