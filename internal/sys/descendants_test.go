package sys

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"
)

// startReaders starts a shell with two children, which all end with the test.
func startReaders(t *testing.T) (pid int) {
	shell := exec.Command("sh", "-c", "exec 3<&0; cat <&3 & cat <&3 & echo; wait")
	in, inErr := shell.StdinPipe()
	out, outErr := shell.StdoutPipe()
	if err := errors.Join(inErr, outErr, shell.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(in.Close(), shell.Wait()); err != nil {
			t.Error(err)
		}
	})
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return shell.Process.Pid
}

func TestAWalkReadsOnlyItsOwnFamily(t *testing.T) {
	if _, err := os.Stat(childrenFile(os.Getpid(), os.Getpid())); err != nil || !ownsProc() {
		t.Skip("/proc lists no children")
	}
	root := startReaders(t)
	startReaders(t) // These are strangers.
	pids := func(found []Process) (pids []int) {
		for _, p := range found {
			pids = append(pids, p.PID)
		}
		return slices.Sorted(slices.Values(pids))
	}
	want := pids(ReadFamily(nil).Take(root))

	enough, short := familyWalk{budget: 10}, familyWalk{budget: 9}
	if !enough.below(root) || len(want) != 2 || !slices.Equal(pids(enough.found), want) {
		t.Errorf("ten files have shown %v, want %v", pids(enough.found), want)
	}
	if short.below(root) {
		t.Error("a walk has gone past its budget")
	}
	if got := pids(Descendants(root)); !slices.Equal(got, want) {
		t.Errorf("the descendants are %v, want %v", got, want)
	}
}
