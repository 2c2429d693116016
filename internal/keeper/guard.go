package keeper

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// A guard is a keeper for one command that is no rank. The command gets this process's own streams and process group, as if a
// shell had started it. The guard tells how it has ended, leaves when all below it have, and kills them all when its socket closes.
//
// Its arguments are guardFlag, the socket, the path, and the command's arguments. Its one message is two numbers: the errno of the
// start, and the wait status.
const (
	guardFlag        = "--muster-guard"
	guardMessageSize = 8
)

func isGuard() bool { return len(os.Args) > 4 && os.Args[1] == guardFlag }

// guard is the life of a guard. It returns its exit status.
func guard() int {
	socket, err := takeDescriptor(os.Args[2])
	if errors.Join(err, sys.AdoptOrphans()) != nil {
		return 1
	}
	sys.SetName(processName)
	for _, s := range append(sys.StoppingSignals(), unix.SIGQUIT) {
		sys.IgnoreHereOnly(s)
	}
	parent := os.NewFile(uintptr(socket), "parent")
	tell := func(errno syscall.Errno, status unix.WaitStatus) {
		_ = binary.Write(parent, binary.NativeEndian, [...]uint32{uint32(errno), uint32(status)}) // It may be gone.
	}
	runtime.LockOSThread() // The parent-death signal goes by the thread.
	var pid int
	err = tryAsScript(Program{Path: os.Args[3], Args: os.Args[4:]}, func(path string, args []string) (err error) {
		attributes := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}}
		pid, err = syscall.ForkExec(path, args, attributes)
		return err
	})
	if err != nil {
		tell(errnoOf(err), 0)
		return 0
	}
	_ = unix.Setpgid(0, 0) // A SIGKILL to the command's group must not take the guard too. It leads no session, so this works.
	go func() {
		_, _ = io.Copy(io.Discard, parent)
		killUntilGone(func() ([]sys.Process, bool) { return descendants(), true })
		os.Exit(1)
	}()
	for {
		change, hasChildren := sys.AwaitChange()
		if !hasChildren {
			return 0
		}
		if change.PID == pid && !change.Status.Stopped() {
			tell(0, change.Status)
		}
	}
}

// Exec has this process become the program, by its Path, Args, Env and Dir. It returns only an error.
func (p Program) Exec() error {
	if p.Dir != "" {
		if err := os.Chdir(p.Dir); err != nil {
			return err
		}
	}
	err := tryAsScript(Program{Path: p.Path, Args: p.Args}, func(path string, args []string) error { return syscall.Exec(path, args, p.Env) })
	return &os.PathError{Op: "cannot run", Path: p.Args[0], Err: err}
}

// GuardEvents are what becomes of a guarded command.
type GuardEvents struct {
	// Exited comes once. An errno says that the command could not be started.
	Exited func(errno syscall.Errno, status unix.WaitStatus)
	// Gone is the last call: nothing that the command has started is left.
	Gone func()
}

// A Guard is the handle on one. It belongs to the event loop.
type Guard struct {
	parent    *Parent
	loop      *ioloop.Loop
	events    GuardEvents
	pid       int
	socket    int
	hasExited bool
	isGone    bool
	isSparing bool
}

// Guard starts a command under a guard. It uses the program's Path, Args, Env and Dir.
func (p *Parent) Guard(loop *ioloop.Loop, command Program, events GuardEvents) (*Guard, error) {
	pair, err := sys.StreamPair()
	if err != nil {
		return nil, err
	}
	defer sys.Close(pair[1])
	g := &Guard{parent: p, loop: loop, events: events, socket: pair[0]}
	conn, err := loop.Conn(pair[0], guardHandler{g})
	if err != nil {
		sys.Close(pair[0])
		return nil, err
	}
	args := slices.Concat([]string{processName, guardFlag, strconv.Itoa(pair[1]), command.Path}, command.Args)
	g.pid, err = p.Supervisor.Fork(sys.OwnProgram, args, &syscall.ProcAttr{Dir: command.Dir, Env: command.Env, Files: []uintptr{0, 1, 2}}, pair[1])
	if err != nil {
		conn.Close()
		return nil, err
	}
	return g, nil
}

// PID returns the process that the command and all that it starts are below.
func (g *Guard) PID() int { return g.pid }

// Kill has all below the guard killed.
func (g *Guard) Kill() {
	if !g.isGone {
		_ = unix.Shutdown(g.socket, unix.SHUT_WR) // The socket is open until it is gone.
	}
}

// Release has the guard leave, and spare whatever the command has left running.
func (g *Guard) Release() {
	if !g.isGone {
		g.isSparing = true
		_ = sys.Kill(g.pid, unix.SIGKILL) // It has not been reaped.
	}
}

// A guardHandler is the [ioloop.Handler] of a guard's socket.
type guardHandler struct{ *Guard }

func (g guardHandler) Received(data []byte) int {
	if len(data) < guardMessageSize {
		return 0
	}
	g.hasExited = true
	g.events.Exited(syscall.Errno(binary.NativeEndian.Uint32(data)), unix.WaitStatus(binary.NativeEndian.Uint32(data[4:])))
	return guardMessageSize
}

func (g guardHandler) Closed(error) {
	g.isGone = true
	status := g.parent.Supervisor.Reap(g.pid)
	if !g.hasExited { // Someone has killed the guard, and so the command.
		g.events.Exited(0, unix.WaitStatus(unix.SIGKILL))
	}
	if status == 0 || g.isSparing {
		g.events.Gone()
		return
	}
	go func() {
		g.parent.sweep()
		g.loop.Post(g.events.Gone)
	}()
}
