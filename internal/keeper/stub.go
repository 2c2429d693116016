package keeper

import (
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// Go's fork runs no code of ours in the child, so a rank that needs a prctl starts as this program, and execs its own.
// The arguments are: stubFlag, whether to hold, a descriptor for the errno of the exec, the path, and the rank's arguments.

const (
	stubName = "muster-stub"
	stubFlag = "--muster-stub"
)

func isStub() bool { return len(os.Args) > 5 && os.Args[1] == stubFlag }

// Yama forgets its exception, and Linux the parent-death signal, if any other thread than the main one execs.
func init() { //nolint:gochecknoinits // only here can main be tied to that thread
	if isStub() {
		runtime.LockOSThread()
	}
}

func forkStub(p Program, attributes *syscall.ProcAttr) (pid int, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	outcome := os.NewFile(uintptr(ends[0]), "stub")
	defer outcome.Close()
	args := slices.Concat([]string{stubName, stubFlag, strconv.FormatBool(p.Held), strconv.Itoa(len(attributes.Files)), p.Path}, p.Args)
	attributes.Files = append(attributes.Files, uintptr(ends[1]))
	pid, err = syscall.ForkExec("/proc/self/exe", args, attributes)
	if closeAll(ends[1:]); err != nil {
		return 0, err
	}
	if errno, _ := io.ReadAll(outcome); len(errno) > 0 { // an exec closes it with nothing written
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
		if p, alive := sys.ReadProcess(pid); !alive || p.State == 'T' {
			return
		}
	}
}

func stub() int {
	outcome, err := takeDescriptor(os.Args[3])
	_ = unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0) // a kernel without Yama refuses, and needs none
	if err == nil && os.Args[2] == "true" {
		err = stopAfterExec()
	}
	if err == nil {
		err = tryAsScript(Program{Path: os.Args[4], Args: os.Args[5:]}, func(path string, args []string) error {
			return syscall.Exec(path, args, os.Environ())
		})
	}
	_, _ = unix.Write(outcome, []byte{byte(errnoOf(err))}) // the keeper may be gone
	return 1
}

// stopAfterExec has a debugger find the rank's own program, and not this one. The exec closes both ends of a pipe, and
// the first close signals the owner of the other end, with SIGSTOP in place of SIGIO.
func stopAfterExec() error {
	var ends [2]int
	errs := []error{unix.Pipe2(ends[:], unix.O_CLOEXEC)}
	for _, fd := range ends {
		for _, setting := range [][2]int{{unix.F_SETOWN, os.Getpid()}, {unix.F_SETSIG, int(unix.SIGSTOP)}, {unix.F_SETFL, unix.O_ASYNC}} {
			_, err := unix.FcntlInt(uintptr(fd), setting[0], setting[1])
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
