package keeper_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/ioloop"
)

// nodeVariable makes this binary a node that starts one rank, which runs the variable's script, and then waits to be killed.
const nodeVariable = "MUSTER_TEST_NODE_SCRIPT"

func TestMain(m *testing.M) {
	if keeper.Invoked() {
		os.Exit(keeper.Main())
	}
	if script := os.Getenv(nodeVariable); script != "" {
		beNode(script)
	}
	testenv.Main(m)
}

func beNode(script string) {
	loop, loopErr := ioloop.New()
	parent, parentErr := keeper.NewParent()
	if err := errors.Join(loopErr, parentErr); err != nil {
		panic(err)
	}
	k, err := parent.Start(loop, make(recorder, 8))
	if err != nil {
		panic(err)
	}
	k.Remove(keeper.Literal(os.Args[1]), false)
	k.Start(1, shell(script), keeper.Rank{})
	panic(loop.Run())
}

func shell(script string) *keeper.Program {
	return &keeper.Program{Path: "/bin/sh", Args: []string{"sh", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")}}
}

// The calls of a [keeper.Listener], as values.
type (
	started struct {
		id    keeper.ID
		pid   int
		files keeper.Files
	}
	startFailed struct {
		id    keeper.ID
		errno syscall.Errno
	}
	exited struct {
		id     keeper.ID
		status unix.WaitStatus
		usage  keeper.Usage
	}
	stopped struct {
		id     keeper.ID
		signal syscall.Signal
	}
	died struct{ err error }
	gone struct{ keeper.Outcome }
)

type recorder chan any

func (r recorder) Started(id keeper.ID, pid int, files keeper.Files) { r <- started{id, pid, files} }
func (r recorder) StartFailed(id keeper.ID, errno syscall.Errno)     { r <- startFailed{id, errno} }
func (r recorder) Stopped(id keeper.ID, signal syscall.Signal)       { r <- stopped{id, signal} }
func (r recorder) Died(err error)                                    { r <- died{err} }
func (r recorder) Gone(outcome keeper.Outcome)                       { r <- gone{outcome} }

func (r recorder) Exited(id keeper.ID, status unix.WaitStatus, usage keeper.Usage) {
	r <- exited{id, status, usage}
}

// A node runs a real keeper from a real loop, and lets a test go through what it hears in order.
type node struct {
	t      *testing.T
	loop   *ioloop.Loop
	parent *keeper.Parent
	keeper *keeper.Keeper
	heard  recorder
	lastID keeper.ID
	isGone bool
}

func newParent(t *testing.T) *keeper.Parent {
	t.Helper()
	if !testenv.Isolated() {
		t.Skip("a keeper kills processes, and this system allows no namespace to try that in")
	}
	parent, err := keeper.NewParent()
	check(t, err)
	return parent
}

func newNode(t *testing.T) *node { return newNodeOf(t, newParent(t)) }

func newNodeOf(t *testing.T, parent *keeper.Parent) *node {
	t.Helper()
	loop, err := ioloop.New()
	check(t, err)
	n := &node{t: t, loop: loop, parent: parent, heard: make(recorder, 1024)}
	n.keeper, err = parent.Start(loop, n.heard)
	check(t, err)
	ended := make(chan error)
	go func() { ended <- loop.Run() }()
	t.Cleanup(func() {
		n.end(unix.SIGKILL, 0)
		for !n.isGone {
			n.next()
		}
		loop.Post(loop.Stop)
		check(t, <-ended)
		loop.Close()
	})
	return n
}

// order uses the keeper on its loop.
func (n *node) order(use func(*keeper.Keeper)) { n.loop.Post(func() { use(n.keeper) }) }

func (n *node) end(signal syscall.Signal, settle time.Duration) {
	n.order(func(k *keeper.Keeper) { k.End(signal, settle) })
}

func (n *node) signal(id keeper.ID, signal syscall.Signal) {
	n.order(func(k *keeper.Keeper) { k.Signal(id, signal) })
}

func (n *node) next() any {
	n.t.Helper()
	select {
	case event := <-n.heard:
		_, n.isGone = event.(gone)
		return event
	case <-time.After(testenv.Patience):
		n.t.Fatal("the keeper says nothing")
		return nil
	}
}

// expect returns the next event, which must be a T.
func expect[T any](n *node) T {
	n.t.Helper()
	event := n.next()
	wanted, ok := event.(T)
	if !ok {
		n.t.Fatalf("heard %T%+v, want %T", event, event, wanted)
	}
	return wanted
}

// awaitGone passes over the exits, which a keeper that is ending may or may not report.
func (n *node) awaitGone() keeper.Outcome {
	n.t.Helper()
	for {
		switch event := n.next().(type) {
		case exited:
		case gone:
			return event.Outcome
		default:
			n.t.Fatalf("heard %T%+v, want the keeper's end", event, event)
		}
	}
}

func (n *node) orderStart(program *keeper.Program, own keeper.Rank) keeper.ID {
	n.lastID++
	id := n.lastID
	n.order(func(k *keeper.Keeper) { k.Start(id, program, own) })
	return id
}

// A rank has the node's ends of its descriptors, by [keeper.File]. Those that it lacks are nil.
type rank struct {
	started
	t     *testing.T
	ends  [len(keeper.Files{}.FDs)]*os.File
	lines [len(keeper.Files{}.FDs)]*bufio.Reader
}

func (n *node) start(program *keeper.Program, own keeper.Rank) *rank {
	n.t.Helper()
	id := n.orderStart(program, own)
	r := &rank{started: expect[started](n), t: n.t}
	same(n.t, "the id", r.id, id)
	for file, fd := range r.files.FDs {
		if fd < 0 {
			continue
		}
		if keeper.File(file) == keeper.PMI {
			check(n.t, unix.SetNonblock(fd, true))
		}
		end := os.NewFile(uintptr(fd), "rank")
		n.t.Cleanup(func() { end.Close() })
		check(n.t, end.SetDeadline(testenv.Deadline())) // which fails for a descriptor in blocking mode
		r.ends[file], r.lines[file] = end, bufio.NewReader(end)
	}
	return r
}

// run starts a script that has a pipe as its stdin, so that `read` waits for the test.
func (n *node) run(script string) *rank {
	n.t.Helper()
	return n.start(shell(script), keeper.Rank{Stdin: keeper.PipedInput})
}

func (r *rank) line(file keeper.File) string {
	r.t.Helper()
	line, err := r.lines[file].ReadString('\n')
	check(r.t, err)
	return strings.TrimSuffix(line, "\n")
}

func (r *rank) says(file keeper.File, want string) {
	r.t.Helper()
	same(r.t, "the line", r.line(file), want)
}

// printedPID reads a line of stdout that is a process id.
func (r *rank) printedPID() int {
	r.t.Helper()
	pid, err := strconv.Atoi(r.line(keeper.Stdout))
	check(r.t, err)
	return pid
}

func (r *rank) send(file keeper.File, line string) {
	r.t.Helper()
	_, err := fmt.Fprintln(r.ends[file], line)
	check(r.t, err)
}

// escaper is for a script. It leaves behind a sleep in a session of its own, whose parent has ended, and prints its id.
const escaper = `(setsid sh -c 'echo $$; exec sleep 600' &); `

// stateOf returns a process's state as ps shows it, or "gone".
func stateOf(pid int) string {
	if p, exists := sys.ReadProcess(pid); exists {
		return string(p.State)
	}
	return "gone"
}

// awaitState waits for a process to be in one of the states. No event announces that for a process that is not a child.
func awaitState(t *testing.T, pid int, states ...string) {
	t.Helper()
	check(t, testenv.Eventually(func() error {
		if state := stateOf(pid); !slices.Contains(states, state) {
			return fmt.Errorf("process %d is %s, want one of %q", pid, state, states)
		}
		return nil
	}))
}

// killOrphan ends a process that has landed at the tests, which are a subreaper.
func killOrphan(t *testing.T, pid int) {
	check(t, sys.Kill(pid, unix.SIGKILL))
	_, _ = unix.Wait4(pid, nil, 0, nil) // the test has had its say on whose child it is
}

func newFile(t *testing.T, path, content string, mode os.FileMode) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), mode))
	return path
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
