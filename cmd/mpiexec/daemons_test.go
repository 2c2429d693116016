package main_test

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestSlurm(t *testing.T) {
	t.Parallel()
	runChecks(t, testenv.Cluster{Nodes: 3, Slurm: true}, "slurm.sh", pinsTasks)
}

// pinsTasks has Slurm bind what it starts. Without that, no option could narrow an agent.
const pinsTasks = "CLUSTER_TASK_PLUGIN=task/affinity"

func TestSlurmSteps(t *testing.T) {
	t.Parallel()
	if runtime.NumCPU() < 2 {
		t.Skip("needs two CPUs")
	}
	runChecks(t, testenv.Cluster{Nodes: 3, Slurm: true}, "slurm_steps.sh", pinsTasks, "CLUSTER_GPUS=3")
}

func TestSlurmAgentsRelayFences(t *testing.T) {
	t.Parallel()
	runChecks(t, testenv.Cluster{Nodes: 3, Slurm: true}, "slurm_relay.sh")
}

func TestSlurmSignals(t *testing.T) {
	t.Parallel()
	for _, tracker := range []string{"linuxproc", "pgid"} {
		t.Run(tracker, func(t *testing.T) {
			t.Parallel()
			runChecks(t, testenv.Cluster{Nodes: 2, Slurm: true}, "slurm_signals.sh", "CLUSTER_PROCTRACK=proctrack/"+tracker)
		})
	}
}

func TestSlurmStatus(t *testing.T) {
	t.Parallel()
	testenv.RequireTool(t, "eu-stack")
	runChecks(t, testenv.Cluster{Nodes: 2, Slurm: true}, "slurm_status.sh", "CLUSTER_GPUS=2")
}

func TestSlurmTimeLimit(t *testing.T) {
	t.Parallel()
	runChecks(t, testenv.Cluster{Nodes: 2, Slurm: true}, "slurm_time_limit.sh", "MANUAL="+testenv.Testdata(t, "../docs/recipes.md"))
}

func TestOpenMPIUnderSlurm(t *testing.T) {
	t.Parallel()
	runChecks(t, testenv.Cluster{Nodes: 2, Slurm: true}, "openmpi.sh", openMPIVariables(t)...)
}

func TestResidentServers(t *testing.T) {
	t.Parallel()
	runChecks(t, testenv.Cluster{Nodes: 2}, "resident.sh")
}

// TestSlurmAndSSHAmongOtherUsers runs every kind of job as an ordinary user, on hosts that give that user little.
func TestSlurmAndSSHAmongOtherUsers(t *testing.T) {
	t.Parallel()
	runChecks(t, testenv.Cluster{Nodes: 2, Slurm: true}, "users.sh", append(openMPIVariables(t), "MPICH_PROBE="+requireProbe(t, "mpi"))...)
}

func openMPIVariables(t *testing.T) (variables []string) {
	useOpenMPI(t, testenv.OpenMPIs(t)[0], func(name, value string) { variables = append(variables, name+"="+value) })
	return variables
}

// runChecks runs a script of testdata/cluster/daemons on the head of a cluster, with the functions of checks.sh.
func runChecks(t *testing.T, cluster testenv.Cluster, script string, variables ...string) {
	testdata := testenv.Testdata(t, "cluster/daemons")
	command := cluster.Command(t, "bash", "-c", `. "$0/checks.sh"; . "$0/$1"; finish`, testdata, script)
	command.Dir = t.TempDir()
	command.Env = append(os.Environ(), "M="+testenv.Mpiexec(t), "S="+testenv.Build(t, "github.com/muster/muster/cmd/pmiserv"))
	command.Env = append(command.Env, variables...)
	output, err := command.CombinedOutput()
	t.Logf("%s", output)
	if err != nil || !strings.HasSuffix(string(output), "all passed\n") {
		t.Errorf("%s failed: %v", script, err)
	}
}
