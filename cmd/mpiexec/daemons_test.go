package main_test

import (
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestSlurm(t *testing.T) {
	t.Setenv("CLUSTER_TASK_PLUGIN", "task/affinity") // without it no option could narrow an agent
	runChecks(t, testenv.Cluster{Nodes: 3, Slurm: true}, "slurm.sh")
}

func TestOpenMPIUnderSlurm(t *testing.T) {
	useOpenMPI(t, testenv.OpenMPIs(t)[0], t.Setenv)
	runChecks(t, testenv.Cluster{Nodes: 2, Slurm: true}, "openmpi.sh")
}

func TestResidentServers(t *testing.T) { runChecks(t, testenv.Cluster{Nodes: 2}, "resident.sh") }

// TestSlurmAndSSHAmongOtherUsers runs every kind of job as an ordinary user, on hosts that give that user little.
func TestSlurmAndSSHAmongOtherUsers(t *testing.T) {
	useOpenMPI(t, testenv.OpenMPIs(t)[0], t.Setenv)
	t.Setenv("MPICH_PROBE", requireProbe(t, "mpi"))
	runChecks(t, testenv.Cluster{Nodes: 2, Slurm: true}, "users.sh")
}

// runChecks runs a script of testdata/cluster/daemons on the head of a cluster, with the functions of checks.sh.
func runChecks(t *testing.T, cluster testenv.Cluster, script string) {
	testdata := testenv.Testdata(t, "cluster/daemons")
	command := cluster.Command(t, "bash", "-c", `. "$0/checks.sh"; . "$0/$1"; finish`, testdata, script)
	command.Dir = t.TempDir()
	command.Env = append(os.Environ(), "M="+testenv.Mpiexec(t), "S="+testenv.Build(t, "github.com/muster/muster/cmd/pmiserv"))
	output, err := command.CombinedOutput()
	t.Logf("%s", output)
	if err != nil || !strings.HasSuffix(string(output), "all passed\n") {
		t.Errorf("%s failed: %v", script, err)
	}
}
