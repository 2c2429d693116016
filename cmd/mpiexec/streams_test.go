package main_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

// newPipe returns a pipe whose child's end has those flags, and keeps them: os.Pipe's are cleared at the child's start.
func newPipe(t *testing.T, childReads bool, flags int) (ours, childs *os.File) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		t.Fatal(err)
	}
	ours, childs = os.NewFile(uintptr(ends[0]), "r"), os.NewFile(uintptr(ends[1]), "w")
	if childReads {
		ours, childs = childs, ours
	}
	t.Cleanup(func() { ours.Close(); childs.Close() })
	if _, err := unix.FcntlInt(childs.Fd(), unix.F_SETFL, flags); err != nil {
		t.Fatal(err)
	}
	return ours, childs
}

func TestInheritedStreamsWorkInEitherModeAndKeepIt(t *testing.T) {
	t.Parallel()
	for _, flags := range []int{0, unix.O_NONBLOCK} {
		input := bytes.Repeat([]byte("a line\n"), 500_000)
		toStdin, stdin := newPipe(t, true, flags)
		fromStdout, stdout := newPipe(t, false, flags)
		job := exec.Command(testenv.Mpiexec(t), "-timeout", patience.String(), "-stdin", "all", "-n", "2", "cat")
		job.Stdin, job.Stdout, job.Stderr = stdin, stdout, os.Stderr
		if err := job.Start(); err != nil {
			t.Fatal(err)
		}
		go func() { _, _ = toStdin.Write(input) }() // the reader notices a failure
		output := make([]byte, 2*len(input))
		_, err := io.ReadFull(fromStdout, output)
		for _, end := range []*os.File{stdin, stdout} {
			if now, _ := unix.FcntlInt(end.Fd(), unix.F_GETFL, 0); now&unix.O_NONBLOCK != flags {
				t.Errorf("flags %#x have become %#x", flags, now)
			}
		}
		if err := errors.Join(err, toStdin.Close(), job.Wait()); err != nil || !bytes.Equal(output, bytes.Repeat(input, 2)) {
			t.Errorf("flags %#x: the output differs, or %v", flags, err)
		}
	}
}

func TestAStuckStdoutBlocksItsWritersAndNothingElse(t *testing.T) {
	t.Parallel()
	_, stdout := newPipe(t, false, 0)
	fromStderr, stderr := newPipe(t, false, 0)
	// Rank 1 has put 20 MB through stderr by the time it says how much rank 0 has written.
	job := exec.Command(testenv.Mpiexec(t), "sh", "-c", "echo $$ >pid; exec yes", ":", "sh", "-c",
		"until [ -s pid ]; do sleep .01; done; yes | head -c 20000000 >&2; grep wchar /proc/$(cat pid)/io >&2")
	job.Dir, job.Stdout, job.Stderr = t.TempDir(), stdout, stderr
	if err := job.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = job.Process.Kill(), job.Wait() }()
	var written int
	_, copyErr := io.CopyN(io.Discard, fromStderr, 20_000_000)
	_, scanErr := fmt.Fscanf(fromStderr, "wchar: %d\n", &written)
	if err := errors.Join(copyErr, scanErr); err != nil || written > 4<<20 {
		t.Errorf("rank 0 has written %d bytes; %v", written, err)
	}
}
