package main_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testenv"
)

// TestPanes runs the scripts of testdata/panes, with real tmux servers on sockets of their own. See prelude.bash there.
func TestPanes(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"tmux", "pgrep"} {
		testenv.RequireTool(t, tool)
	}
	bin := installPrograms(t)
	folder, err := filepath.Abs("testdata/panes")
	if err != nil {
		t.Fatal(err)
	}
	scripts, err := filepath.Glob(folder + "/*.sh")
	if len(scripts) == 0 {
		t.Fatal("no scripts: ", err)
	}
	for _, script := range scripts {
		name := strings.TrimSuffix(filepath.Base(script), ".sh")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			args, env := []string{"-c", `. "$0"; . "$1"`, folder + "/prelude.bash", script}, []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
			command := exec.CommandContext(ctx, "bash", args...)
			switch name {
			case "ssh", "slurm":
				command = testenv.Cluster{Nodes: 2, Slurm: name == "slurm"}.Command(t, "bash", args...)
			case "debuggers":
				testenv.RequireTool(t, "gdb")
				testenv.RequireTool(t, "python3")
				env = append(env, "PROBE="+requireProbe(t, "mpi"))
			}
			command.Dir, command.Env, command.WaitDelay = t.TempDir(), append(os.Environ(), env...), testenv.Patience
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
