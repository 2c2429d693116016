package overlay

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/spec"
)

func TestWhichHostAVariableComesFrom(t *testing.T) {
	const (
		head  = "A=head DISPLAY=head TMPDIR=head CUDA_VISIBLE_DEVICES=head SLURM_NODEID=head SLURM_JOB_ID=head"
		login = "A=node B=node CUDA_VISIBLE_DEVICES=node SLURM_NODEID=node PMI_RANK=node MUSTER_SECRET_FILE=node"
	)
	for _, test := range []struct {
		scheduler, app string
		filtered       bool
		want           string
	}{
		{"", head, false, "A=head TMPDIR=head CUDA_VISIBLE_DEVICES=head SLURM_NODEID=node SLURM_JOB_ID=head B=node"},
		{"slurm", head, false, "A=head CUDA_VISIBLE_DEVICES=node SLURM_NODEID=node SLURM_JOB_ID=head B=node"},
		{"slurm", "TMPDIR=given CUDA_VISIBLE_DEVICES=head", true, "TMPDIR=given CUDA_VISIBLE_DEVICES=node"},
	} {
		setup := OpenNode{Origin: Origin{Inherited: hostVariables(strings.Fields(head), test.scheduler)}, Options: spec.Node{Scheduler: test.scheduler}}
		apps := localize([]spec.App{{Env: strings.Fields(test.app), Filtered: test.filtered}}, setup, strings.Fields(login))
		if got := strings.Join(apps[0].Env, " "); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestAValueThatAnOptionGivesHoldsOnEveryHost(t *testing.T) {
	head := spec.Env{"DISPLAY=:0", "TMPDIR=/head", "CUDA_VISIBLE_DEVICES=0"}
	setup := OpenNode{Origin: Origin{Inherited: hostVariables(head, "slurm")}, Options: spec.Node{Scheduler: "slurm"}}
	apps := localize([]spec.App{{Env: head, Given: []string{"DISPLAY", "TMPDIR"}}}, setup, spec.Env{"TMPDIR=/node"})
	if got := strings.Join(apps[0].Env, " "); got != "DISPLAY=:0 TMPDIR=/head" {
		t.Errorf("got %s", got)
	}
}

func TestARelativeDirectoryStartsFromMpiexecs(t *testing.T) {
	for _, test := range [][3]string{{"/a", "", "/a"}, {"/a", "b", "/a/b"}, {"/a", "/b", "/b"}, {"/", "", "/"}, {"", "b", "b"}} {
		if got := localize([]spec.App{{Dir: test[1]}}, OpenNode{Origin: Origin{Dir: test[0]}}, nil)[0].Dir; got != test[2] {
			t.Errorf("%q: got %q", test, got)
		}
	}
}
