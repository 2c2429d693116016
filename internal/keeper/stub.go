package keeper

import (
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// Go's fork runs no code of ours in the child, so a rank that needs a prctl starts as this program, and execs its own.
// The arguments are: stubFlag, whether to hold, whether to ignore SIGPIPE, a descriptor for the errno of the exec, the path,
// and the rank's arguments.

const (
	stubName = "muster-stub"
	stubFlag = "--muster-stub"
)

func isStub() bool { return len(os.Args) > 6 && os.Args[1] == stubFlag }

// Yama forgets its exception, and Linux the parent-death signal, if any other thread than the main one execs.
func init() { //nolint:gochecknoinits // only here can main be tied to that thread
	if isStub() {
		runtime.LockOSThread()
	}
}

func forkStub(p Program, attributes *syscall.ProcAttr) (pid int, err error) {
	reading, writing, err := sys.Pipe()
	if err != nil {
		return 0, err
	}
	outcome := os.NewFile(uintptr(reading), "stub")
	defer outcome.Close()
	args := slices.Concat([]string{
		stubName, stubFlag, strconv.FormatBool(p.Held), strconv.FormatBool(p.IgnoresSIGPIPE), strconv.Itoa(len(attributes.Files)), p.Path,
	}, p.Args)
	attributes.Files = append(attributes.Files, uintptr(writing))
	pid, err = syscall.ForkExec(sys.OwnProgram, args, attributes)
	sys.Close(writing)
	if err != nil {
		return 0, err
	}
	errno, _ := io.ReadAll(outcome) // an exec closes it with nothing written
	if len(errno) > 0 {
		return 0, syscall.Errno(errno[0])
	}
	if p.Held {
		awaitStop(pid)
	}
	return pid, nil
}

// awaitStop keeps a SIGCONT from overtaking the stop. It cannot use wait, whose news the reaper takes.
func awaitStop(pid int) {
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if p, alive := sys.ReadProcess(pid); !alive || p.IsStopped() {
			return
		}
	}
}

// stub is the life of a stub. It returns only if the exec fails.
func stub() int {
	outcome, err := takeDescriptor(os.Args[4])
	if os.Args[3] == "true" { // Go has put its own handler in place of what the stub inherited.
		signal.Ignore(unix.SIGPIPE)
	}
	sys.AllowDebuggers()
	if err == nil && os.Args[2] == "true" {
		err = sys.StopAfterExec() // so that a debugger finds the rank's own program, and not this one
	}
	if err == nil {
		err = tryAsScript(Program{Path: os.Args[5], Args: os.Args[6:]}, func(path string, args []string) error {
			return syscall.Exec(path, args, os.Environ())
		})
	}
	_, _ = unix.Write(outcome, []byte{byte(errnoOf(err))}) // the keeper may be gone
	return 1
}
