package main_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// TestPyTorchOverSSH loses rank 0's host, so that the ranks have to meet on a spare.
func TestPyTorchOverSSH(t *testing.T) {
	t.Parallel()
	python := testenv.PyTorch(t)
	command := testenv.Cluster{Nodes: 3}.Command(t, testenv.Mpiexec(t), "-torch", "-n", "2", "-hosts", "node1,node2,node3",
		"-max-restarts", "1", python, testenv.Testdata(t, "cluster/torch/allreduce.py"))
	command.Dir = t.TempDir()
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	sums, err := os.ReadFile(filepath.Join(command.Dir, "sums"))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"attempt 0 rank 0 on node1 node 0 sum 3\n",
		"attempt 0 rank 1 on node2 node 1 sum 3\n",
		"attempt 1 rank 0 on node3 node 0 sum 3\n",
		"attempt 1 rank 1 on node2 node 1 sum 3\n",
	}
	if got := slices.Sorted(strings.Lines(string(sums))); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
