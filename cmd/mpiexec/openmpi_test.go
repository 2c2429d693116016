package main_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/muster/muster/internal/testenv"
)

// TestOpenMPI runs testdata/openmpi with each Open MPI. What does not depend on its version is in testdata/script.
func TestOpenMPI(t *testing.T) {
	t.Parallel()
	for _, library := range testenv.OpenMPIs(t) {
		t.Run(library.Version, func(t *testing.T) {
			t.Parallel()
			runScripts(t, "testdata/openmpi", func(env *testscript.Env) { useOpenMPI(env.T().(testing.TB), library, env.Setenv) })
		})
	}
}

// TestOpenMPIOverSSH is like TestOverSSH. The first Open MPI also meets hosts that have no helper.
func TestOpenMPIOverSSH(t *testing.T) {
	t.Parallel()
	folder := testenv.Testdata(t, "cluster")
	run := func(library testenv.OpenMPI, script string) {
		t.Run(library.Version+"/"+script, func(t *testing.T) {
			t.Parallel()
			testenv.Pmiserv(t) // It is built beside mpiexec.
			command := testenv.Cluster{Nodes: 2}.Command(t, "bash", "-c", `. "$0/ssh/prelude.bash"; . "$0/openmpi/$1.sh"`, folder, script)
			command.Dir, command.Env = t.TempDir(), append(os.Environ(), "PATH="+filepath.Dir(testenv.Mpiexec(t))+":"+os.Getenv("PATH"))
			useOpenMPI(t, library, func(name, value string) { command.Env = append(command.Env, name+"="+value) })
			command.Env = append(command.Env, "SPAWNKEYS="+library.Build(t, testenv.Testdata(t, "mpi/spawnkeys.c")))
			command.Env = append(command.Env, "MEET="+library.Build(t, testenv.Testdata(t, "mpi/meet.c")), "SURVIVOR="+survivorOf(t, library))
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
	libraries := testenv.OpenMPIs(t)
	for _, library := range libraries {
		run(library, "hosts")
		run(library, "foreign")
		run(library, "meeting")
		run(library, "pool")
		if library.HasULFM() {
			run(library, "ulfm")
		}
	}
	run(libraries[0], "shipping")
}

func useOpenMPI(t testing.TB, library testenv.OpenMPI, setenv func(name, value string)) {
	setenv("PROBE", library.Build(t, testenv.Testdata(t, "mpi/probe.c")))
	setenv("OPENMPI_BIN", library.Bin())
	setenv("MPIRUN", library.Launcher(t))
}
