package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// An OpenMPI is an installation of that library.
type OpenMPI struct {
	Version string // An example is 4.1.6.
	mpicc   string
}

// OpenMPIs returns the installations whose prefixes $MUSTER_TEST_OPENMPI lists, with colons between, or else the one on PATH.
// Tests that need just one take the first. It builds the PMIx helper too, and calls [Missing] for want of either,
// or if one of them does not work.
func OpenMPIs(t testing.TB) (all []OpenMPI) {
	t.Helper()
	for _, prefix := range filepath.SplitList(os.Getenv("MUSTER_TEST_OPENMPI")) {
		found, isOne := openMPIOf(filepath.Join(prefix, "bin", "mpicc"))
		if !isOne {
			t.Fatalf("MUSTER_TEST_OPENMPI lists %s, which has no bin/mpicc of Open MPI", prefix)
		}
		all = append(all, found)
	}
	for _, name := range []string{"mpicc.openmpi", "mpicc"} {
		if all != nil {
			break
		} else if found, isOne := openMPIOf(name); isOne {
			all = append(all, found)
		}
	}
	if all == nil {
		Missing(t, "needs Open MPI, which is not on PATH; MUSTER_TEST_OPENMPI can list prefixes")
	}
	for _, found := range all {
		if err := tryMPI(found.mpicc); err != nil {
			Missing(t, "%v", err)
		}
	}
	PMIxHelper(t)
	return all
}

func openMPIOf(mpicc string) (found OpenMPI, isOne bool) {
	ask := exec.Command(mpicc, "--showme:version")
	output, _ := ask.CombinedOutput() // Another library's compiler fails, and prints no match.
	if match := regexp.MustCompile(`Open MPI (\d\S*)`).FindSubmatch(output); match != nil {
		return OpenMPI{Version: string(match[1]), mpicc: ask.Path}, true
	}
	return found, false
}

// HasULFM reports whether its ranks can outlive each other, which came with version 5.
func (o OpenMPI) HasULFM() bool {
	major, _, _ := strings.Cut(o.Version, ".")
	number, _ := strconv.Atoi(major)
	return number >= 5
}

// Bin returns the folder of its commands.
func (o OpenMPI) Bin() string { return filepath.Dir(o.mpicc) }

// Launcher returns the path of its mpirun, or calls [Missing].
func (o OpenMPI) Launcher(t testing.TB) string {
	t.Helper()
	return RequireTool(t, filepath.Join(o.Bin(), strings.Replace(filepath.Base(o.mpicc), "mpicc", "mpirun", 1)))
}

// Build compiles a C file with ANY_FAMILY defined, once for all tests, and returns the program's path.
func (o OpenMPI) Build(t testing.TB, source string) string {
	t.Helper()
	program := filepath.Join(buildDir, strings.TrimSuffix(filepath.Base(source), ".c")+"-openmpi-"+o.Version)
	if output, err := compileMPI(o.mpicc, source, program, "-DANY_FAMILY"); err != nil {
		t.Fatalf("%s: %v\n%s", o.mpicc, err, output)
	}
	return program
}
