package testenv

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"
)

// A Cluster is a throwaway set of hosts in namespaces: head, and node1 to nodeN, each of which runs a real sshd.
// The top of testdata/cluster/cluster.sh says what the hosts share, and how to cut one off.
type Cluster struct {
	Nodes int
	Slurm bool          // The cluster also runs munged, slurmctld, and a slurmd on each node.
	Limit time.Duration // Limit replaces clusterLimit, unless it is 0.
}

// clusterLimit ends a command that hangs, so that its test can still show what it wrote.
const clusterLimit = 3 * time.Minute

// Command returns a command that brings the cluster up, runs a program on its head, and ends with that program's
// status. Nothing of the cluster outlives it. It skips the test without root, and calls [Missing] without the daemons.
func (c Cluster) Command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	c.require(t)
	words := []string{Testdata(t, "cluster/cluster.sh")}
	if c.Slurm {
		words = append(words, "--slurm")
	}
	words = append(append(words, strconv.Itoa(c.Nodes), program), args...)
	ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(c.Limit, clusterLimit))
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, "bash", words...)
}

func (c Cluster) require(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root, to make a cluster in namespaces")
	}
	if !Isolated() {
		Missing(t, "needs namespaces, which this system does not allow")
	}
	tools := []string{"bash", "setpriv", "unshare", "ip", "ssh", "sshd"}
	if c.Slurm {
		tools = append(tools, "munged", "slurmctld", "slurmd", "srun")
	}
	for _, tool := range tools {
		if _, err := os.Stat("/usr/sbin/" + tool); err != nil { // The script adds that folder to PATH.
			RequireTool(t, tool)
		}
	}
}
