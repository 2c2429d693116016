package main_test

import (
	"os"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestGridEngine(t *testing.T) {
	t.Parallel()
	const scripts = `. "$0/ssh/prelude.bash"; . "$0/gridengine/start.sh"; . "$0/gridengine/jobs.sh"`
	command := testenv.Cluster{Nodes: 3}.Command(t, "bash", "-c", scripts, testenv.Testdata(t, "cluster"))
	for _, tool := range []string{"/usr/sbin/sge_qmaster", "/usr/sbin/sge_execd", "qsub", "nsenter", "pgrep"} {
		testenv.RequireTool(t, tool)
	}
	command.Dir, command.Env = t.TempDir(), append(os.Environ(), "PATH="+installPrograms(t)+":"+os.Getenv("PATH"))
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
