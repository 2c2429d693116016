package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

type family string

const (
	muster  family = "Muster"
	floor   family = "posix_spawn"
	hydra   family = "Hydra"
	intel   family = "Intel MPI"
	openMPI family = "Open MPI"
)

type launcher struct {
	family  family
	version string
	mpiexec string
}

func (l launcher) String() string { return strings.TrimSpace(string(l.family) + " " + l.version) }

func ours(t testing.TB) launcher { return launcher{family: muster, mpiexec: testenv.Mpiexec(t)} }

// peers returns the launchers under the prefixes in $MUSTER_BENCH_PEERS, or else those on PATH.
func peers(t testing.TB) (found []launcher) {
	candidates := []string{"mpiexec.mpich", "mpiexec.openmpi", "mpiexec"}
	prefixes := filepath.SplitList(os.Getenv("MUSTER_BENCH_PEERS"))
	if len(prefixes) > 0 {
		candidates = nil
	}
	for _, prefix := range prefixes {
		candidates = append(candidates, filepath.Join(prefix, "bin", "mpiexec"))
	}
	for _, candidate := range candidates {
		l, known := identify(candidate)
		if !known && len(prefixes) > 0 {
			t.Fatalf("MUSTER_BENCH_PEERS: %s is not Hydra, nor the launcher of Intel MPI or Open MPI", candidate)
		}
		if known && !slices.ContainsFunc(found, func(other launcher) bool { return other.String() == l.String() }) {
			found = append(found, l)
		}
	}
	return found
}

func identify(mpiexec string) (l launcher, known bool) {
	ask := exec.Command(mpiexec, "--version")
	output, _ := ask.CombinedOutput() // it may be missing
	for family, pattern := range map[family]string{
		hydra:   `HYDRA build details:\s+Version:\s+(\S+)`,
		intel:   `Intel\(R\) MPI .*Version (\S+)`,
		openMPI: `\((?:Open MPI|OpenRTE)\) (\S+)`,
	} {
		if match := regexp.MustCompile(pattern).FindSubmatch(output); match != nil {
			return launcher{family, string(match[1]), ask.Path}, true
		}
	}
	return l, false
}

// words returns the command up to the program. With no hosts the ranks run here.
func (l launcher) words(ranks, hosts int) []string {
	if l.family == floor {
		return []string{l.mpiexec, strconv.Itoa(ranks)}
	}
	words := []string{l.mpiexec, "-n", strconv.Itoa(ranks)}
	if l.family == openMPI {
		words = append(words, "--allow-run-as-root", "--oversubscribe")
	}
	var list []string
	for i := range hosts {
		list = append(list, fmt.Sprintf("node%d:%d", i+1, ranks/hosts))
	}
	switch {
	case hosts == 0 && l.family == openMPI && strings.HasPrefix(l.version, "4."): // it passes over loopback
		return append(words, "--mca", "oob_tcp_if_include", "lo")
	case hosts == 0:
		return words
	case l.family == openMPI:
		return append(words, "--host", strings.Join(list, ","))
	default:
		return append(words, "-hosts", strings.Join(list, ","))
	}
}

// build compiles a program of testdata with the library that the launcher comes with.
func (l launcher) build(source string) (program string, err error) {
	folder, name := filepath.Split(l.mpiexec)
	program = filepath.Join(testenv.BuildDir(), source+"-"+l.version)
	build := exec.Command(folder+strings.Replace(name, "mpiexec", "mpicc", 1), "-O2", "-o", program, "testdata/"+source+".c", "-Wl,-rpath,"+folder+"../lib")
	build.Env = append(os.Environ(), "MPICH_CC=cc", "OMPI_CC=cc", "I_MPI_CC=cc") // conda's would ask for conda's compiler
	return program, run(build)
}
