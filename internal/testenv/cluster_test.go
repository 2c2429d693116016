package testenv_test

import (
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestClusterRunsACommandOnItsHead(t *testing.T) {
	output, err := testenv.Cluster{Nodes: 2}.Command(t, "sh", "-c", "hostname; ssh node2 hostname").CombinedOutput()
	if want := "head\nnode2\n"; err != nil || string(output) != want {
		t.Errorf("got %q, %v; want %q", output, err, want)
	}
}
