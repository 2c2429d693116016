// Package soak runs many short jobs, strikes them with faults at random moments, and counts what Muster gets wrong.
//
// There are two kinds of trial. A [trial] has one fault, and an exact verdict. A [mix] has options drawn at random and up
// to three faults, as in internal/simulation, and is judged by the rules that hold for every mix. A [catchUp] is a job of package comm.
//
// `make soak` runs thousands. Without -jobs it runs one trial for each kind of fault and a few mixes, to keep it working.
package soak

import (
	"bytes"
	"encoding/json"
	"flag"
	"log"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/internal/testenv"
)

var (
	jobs = flag.Int("jobs", 0, "how many jobs to run; 0 for one with each fault and a few mixes, on CPUs that are not kept busy")
	seed = flag.Uint64("seed", 1, "decides what each job is, and what strikes it")
	only = flag.Int("only", -1, "run only the job with this number, as many times as -jobs says")
)

// conductorArgument makes the test binary carry out the plan on its stdin. That is for a cluster.
const conductorArgument = "conduct"

// A plan is all that the conductor is told.
type plan struct {
	Jobs, Only       int
	Seed             uint64
	Mpiexec, Pmiserv string
	Heat             string
	MPIPrograms      []program
	PMIxHelper       string // It is empty if there is no Open MPI.
	Folder           string
	OnCluster        bool // and so as root, among mounts of its own
}

func TestMain(m *testing.M) {
	if !slices.Equal(os.Args[1:], []string{conductorArgument}) {
		testenv.Main(m)
	}
	log.SetFlags(log.Lshortfile)
	if !testenv.Isolated() {
		log.Fatal("the soak kills processes, and runs only in namespaces of its own")
	}
	var p plan
	check(json.NewDecoder(os.Stdin).Decode(&p))
	if !conduct(p) {
		os.Exit(1)
	}
}

func TestSoak(t *testing.T) {
	if !testenv.Isolated() {
		testenv.Missing(t, "needs namespaces, which this system does not allow")
	}
	for _, tool := range []string{"prlimit", "setsid"} {
		testenv.RequireTool(t, tool)
	}
	p := plan{Jobs: *jobs, Only: *only, Seed: *seed, Mpiexec: testenv.Mpiexec(t), Pmiserv: testenv.Pmiserv(t), Folder: t.TempDir()}
	p.Heat = testenv.Build(t, "github.com/muster/muster/examples/heat")
	p.buildMPIPrograms(t)
	self := must(os.Executable())
	conductor := exec.CommandContext(t.Context(), self, conductorArgument)
	p.OnCluster = os.Geteuid() == 0
	if p.OnCluster {
		p.Folder = "/run/soak" // the cluster's own, which all its hosts and users can reach
		limit := 5*time.Minute + time.Duration(*jobs)*time.Second
		conductor = testenv.Cluster{Nodes: clusterNodes, Limit: limit}.Command(t, self, conductorArgument)
	} else {
		t.Log("left out for want of root: ssh, shipping, silent links, and running out of processes and disk")
	}
	conductor.Stdin, conductor.Stdout, conductor.Stderr = bytes.NewReader(must(json.Marshal(p))), t.Output(), t.Output()
	if err := conductor.Run(); err != nil {
		t.Error(err)
	}
}

// buildMPIPrograms has a subtest for each family, so that the soak goes on without one that is not installed.
func (p *plan) buildMPIPrograms(t *testing.T) {
	source := testenv.Testdata(t, "mpi/mixed.c")
	t.Run("build with MPICH", func(t *testing.T) {
		p.MPIPrograms = append(p.MPIPrograms, program{Name: "MPICH", Family: mpich, Path: testenv.BuildMPI(t, source)})
	})
	t.Run("build with Open MPI", func(t *testing.T) {
		for _, library := range testenv.OpenMPIs(t) {
			p.MPIPrograms = append(p.MPIPrograms, program{Name: "Open MPI " + library.Version, Family: openMPI, Path: library.Build(t, source)})
			if p.Jobs == 0 { // The short soak has time for only one.
				break
			}
		}
		p.PMIxHelper = testenv.PMIxHelper(t)
	})
}

// check is for what only a broken soak gets wrong. The end of its pid namespace clears up.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
