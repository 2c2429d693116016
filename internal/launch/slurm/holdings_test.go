package slurm

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/spec"
)

func TestNodesShareAStepOnlyIfTheyHaveAsManyGPUs(t *testing.T) {
	const jobs = "JobId=71 ArrayJobId=7 JOB_GRES=gpu:8   Nodes=n1 CPU_IDs=0 Mem=0 GRES=gpu:8(IDX:0-7) MinCPUsNode=1\n" +
		"JobId=7 ArrayJobId=7 NumNodes=4 JOB_GRES=gpu:7   Nodes=n[1,3] CPU_IDs=0-1,4 Mem=0 GRES=gpu:a100:2(IDX:0,3),gpu:v100:1(IDX:4),shard:9(0/9)" +
		"   Nodes=n2 CPU_IDs=0 Mem=10 GRES=nic:2(IDX:0-1),gpu:1(IDX:0)   Nodes=n4 CPU_IDs=0 Mem=0 GRES= MinCPUsNode=1\n"
	allocated := readAllocation(spec.Env{"SLURM_JOB_NODELIST=n[1-4]", "SLURM_TASKS_PER_NODE=1(x4)"})
	allocated.noteGPUs(jobs, []string{"7"})
	var got []string
	for _, p := range allocated.divide([]awaitedNode{{name: "n1"}, {name: "n2"}, {name: "n3"}, {name: "n4"}}) {
		got = append(got, strings.Join(p.options(), " "))
	}
	want := []string{
		"-N 2 -n 2 --nodelist=n[1,3] --gpus-per-node=3 --exclude=n[2,4]",
		"-N 1 -n 1 --nodelist=n2 --gpus-per-node=1 --exclude=n4",
		"-N 1 -n 1 --nodelist=n4",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGPUsAreCountedOnlyWhereAStepWouldLackSome(t *testing.T) {
	const newSlurm = "OMPI_MCA_plm_slurm_args=--external-launcher "
	for env, want := range map[string]bool{
		"SLURM_GPUS=4":                                         true,
		"SLURM_TRES_PER_TASK=gres/gpu=1":                       true,
		"SLURM_TRES_PER_TASK=cpu=2":                            false,
		"SLURM_GPUS_PER_NODE=2":                                false,
		newSlurm + "SLURM_GPUS=4":                              false,
		newSlurm + "SLURM_HET_SIZE=2 SLURM_GPUS_HET_GROUP_1=4": true,
	} {
		if got := mustCountGPUs(strings.Fields(env)); got != want {
			t.Errorf("%s: got %v", env, got)
		}
	}
}

// The Slurm that the other tests run reads few of these.
func TestSrunIsNotToldOfOneTasksShare(t *testing.T) {
	own := spec.Env{
		"SLURM_CPUS_PER_TASK=2", "SLURM_TRES_PER_TASK=cpu=2", "SLURM_TRES_BIND_PACK_GROUP_1=gres/gpu:per_task:1", "SLURM_GPUS_HET_GROUP_0=1",
		"SRUN_OUTPUT=log", "SLURM_JOB_ID=7",
	}
	if got, want := srunEnv(own, true), (spec.Env{"SLURM_JOB_ID=7", "SLURM_EXTERNAL_LAUNCHER=1"}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
