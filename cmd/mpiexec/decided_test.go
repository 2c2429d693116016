package main_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// These tests run testdata/mpi/decided.c with the same options under Muster and under the library's own launcher, on the head
// of a cluster. docs/openmpi.md lists the same differences.

// A scene is a command line, in which APP stands for the program.
type scene struct{ name, words string }

var (
	// Open MPI's launchers bind by default and Muster does not, so each scene says which it wants.
	openMPIScenes = []scene{
		{"unbound", "--bind-to none -n 1 APP"},
		{"bound", "--oversubscribe --map-by core --bind-to core:overload-allowed -n 2 APP one two"},
		{"two-programs", "--bind-to none -host localhost:5 -n 1 APP first : -n 2 -wdir /tmp APP"},
		{"two-hosts", "--bind-to none -host head:2,node1:2 -n 3 APP"},
		{"other-hosts", "--map-by node --bind-to socket:overload-allowed -host node1:2,node2:2 -n 4 APP"},
	}
	mpichScenes = []scene{
		{"unbound", "-n 2 APP"},
		{"bound", "-bind-to core -usize 7 -n 2 APP one two"},
		{"two-programs", "-n 1 APP first : -n 2 -wdir /tmp APP"},
		{"two-hosts", "-hosts node1:2,node2 -n 3 APP"},
	}
)

// A difference is one that is known. Its patterns match the whole of a library's name, a scene's and a line's.
type difference struct{ library, scene, name, reason string }

var differences = []difference{
	{"Open MPI .*", ".*", `MPI_INFO_ENV\.ompi_positioned_file_dir`,
		"It names a temporary folder for files that mpirun has copied ahead. Muster copies none."},
	{"Open MPI .*", "other-hosts", "MPI_UNIVERSE_SIZE|OMPI_UNIVERSE_SIZE",
		"mpirun adds the cores of its own host to those of a list that leaves that host out. Muster spawns no rank there."},
	{"Open MPI .*", "two-programs", `MPI_INFO_ENV\.ompi_first_rank`,
		"mpirun gives 0 as the first rank of every program."},
	{"Open MPI 5.*", "two-programs", `MPI_INFO_ENV\.(argv|wdir)`,
		"mpirun gives every rank those of the first program."},
}

func isKnown(library, scene, name string) bool {
	matches := func(pattern, text string) bool { return regexp.MustCompile(`\A(` + pattern + `)\z`).MatchString(text) }
	return slices.ContainsFunc(differences, func(d difference) bool {
		return matches(d.library, library) && matches(d.scene, scene) && matches(d.name, name)
	})
}

func TestOpenMPIOverSSHIsToldWhatItsOwnLauncherTellsIt(t *testing.T) {
	t.Parallel()
	for _, library := range testenv.OpenMPIs(t) {
		t.Run(library.Version, func(t *testing.T) {
			t.Parallel()
			compareLaunchers(t, "Open MPI "+library.Version, library.Launcher(t), library.Build(t, testenv.Testdata(t, "mpi/decided.c")), openMPIScenes)
		})
	}
}

func TestMPICHOverSSHIsToldWhatHydraTellsIt(t *testing.T) {
	t.Parallel()
	compareLaunchers(t, "MPICH", testenv.Hydra(t)[0], testenv.BuildMPI(t, testenv.Testdata(t, "mpi/decided.c")), mpichScenes)
}

func compareLaunchers(t *testing.T, library, ownLauncher, program string, scenes []scene) {
	var script strings.Builder
	for _, scene := range scenes {
		words := strings.ReplaceAll(scene.words, "APP", `"$APP"`)
		fmt.Fprintf(&script, `"$OWN" %s </dev/null; mv decided %s.own; "$MUSTER" %[1]s; mv decided %[2]s.muster;`, words, scene.name)
	}
	command := testenv.Cluster{Nodes: 2}.Command(t, "bash", "-exc", script.String())
	command.Dir = t.TempDir()
	command.Env = append(os.Environ(), "APP="+program, "OWN="+ownLauncher, "MUSTER="+testenv.Mpiexec(t),
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, scene := range scenes {
		own := readDecided(t, filepath.Join(command.Dir, scene.name+".own"))
		ours := readDecided(t, filepath.Join(command.Dir, scene.name+".muster"))
		both := maps.Clone(own)
		maps.Copy(both, ours)
		for _, key := range slices.Sorted(maps.Keys(both)) {
			if _, name, _ := strings.Cut(key, " "); own[key] != ours[key] && !isKnown(library, scene.name, name) {
				t.Errorf("%s: its own launcher gives %q, and Muster %q", scene.name, own[key], ours[key])
			}
		}
	}
}

// readDecided returns the lines of a report, by their rank and name.
func readDecided(t *testing.T, file string) map[string]string {
	text, err := os.ReadFile(file)
	if err != nil || !strings.Contains(string(text), "0 size=") {
		t.Fatalf("%s is no report: %v\n%s", file, err, text)
	}
	lines := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, _, _ := strings.Cut(line, "=")
		lines[key] = strings.TrimSpace(line)
	}
	return lines
}
