package soak

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

const (
	jobsAtOnce   = 8
	clusterNodes = 2
)

// A site is what all jobs share.
type site struct {
	plan
	tally
	servers
	faults     []*fault
	env        []string
	heatAnswer string       // of an undisturbed run
	residents  map[int]bool // the processes that were there before the first job
}

// conduct reports whether all went well.
func conduct(p plan) bool {
	s := &site{plan: p, faults: faultsFor(p.OnCluster)}
	s.furnish()
	s.heatAnswer = string(must(s.command(s.heatWords()...).Output()))
	s.startServers()
	if s.Jobs > 0 {
		check(s.command("sh", "-c", "while :; do :; done").Start())
	} else {
		s.Jobs = len(s.faults) + quickMixes + 1
	}
	s.residents = map[int]bool{}
	for _, resident := range family() {
		s.residents[resident.PID] = true
	}

	var running errgroup.Group
	running.SetLimit(jobsAtOnce)
	for id := range s.Jobs {
		running.Go(func() error {
			s.runJob(id)
			return nil
		})
	}
	check(running.Wait())

	s.inspectServers()
	s.takeCensus()
	s.stopServers()
	if s.Only >= 0 {
		return s.print(nil)
	}
	return s.print(s.faults)
}

// runJob begins with one trial for each fault, and the quick mixes. After those, the two kinds take turns, with
// a job of package comm now and then.
func (s *site) runJob(id int) {
	j := s.newJob(id)
	switch afterFaults := j.number - len(s.faults); {
	case afterFaults < 0:
		drawTrial(j, s.faults[j.number]).run()
	case afterFaults < quickMixes:
		drawQuickMix(j, afterFaults).run()
	case (afterFaults-quickMixes)%catchUpEvery == 0:
		catchUp{job: j}.run()
	case j.number%2 == 0:
		drawTrial(j, s.faults[j.number/2%len(s.faults)]).run()
	default:
		drawMix(j).run()
	}
}

func (s *site) path(parts ...string) string {
	return filepath.Join(append([]string{s.Folder}, parts...)...)
}

func (s *site) furnish() {
	unix.Umask(0) // some jobs are another user's
	check(os.MkdirAll(s.path("bin"), 0o755))
	files := []string{s.Mpiexec, s.Pmiserv, s.Heat, "testdata/rank.sh", "testdata/login.sh", shellProgram.Path}
	for _, p := range s.MPIPrograms {
		files = append(files, p.Path)
	}
	if s.PMIxHelper != "" {
		files = append(files, s.PMIxHelper)
	}
	for _, file := range files {
		check(os.WriteFile(s.path("bin", filepath.Base(file)), must(os.ReadFile(file)), 0o755))
	}
	s.env = []string{
		"PATH=" + s.path("bin") + ":" + os.Getenv("PATH"), "GORACE=" + os.Getenv("GORACE"), "MUSTER_SECRET_FILE=" + s.path("secret"),
	}
	check(os.WriteFile(s.path("secret"), must(s.command(s.path("bin/pmiserv"), "secret").Output()), 0o600))
	if s.OnCluster {
		// The other users share the secret, which only a read-only mount makes acceptable.
		check(os.Chmod(s.path("secret"), 0o644))
		check(unix.Mount(s.path("secret"), s.path("secret"), "", unix.MS_BIND, ""))
		check(unix.Mount("", s.path("secret"), "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""))
		// Or a copy of Muster that finds no room in TMPDIR would go to the real ones.
		check(unix.Mount("none", "/tmp", "tmpfs", unix.MS_RDONLY, ""))
		check(unix.Mount("none", "/var/tmp", "tmpfs", unix.MS_RDONLY, ""))
	}
}

func (s *site) command(words ...string) *exec.Cmd {
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Env = s.Folder, slices.Clone(s.env)
	return command
}

// takeCensus finds what no job can be blamed for, such as a zombie, or an agent that has never had a rank.
func (s *site) takeCensus() {
	s.settle(leftoverProcesses, func() error {
		return noneOf(slices.DeleteFunc(family(), func(p process) bool { return s.residents[p.PID] }))
	})
	if s.OnCluster { // Elsewhere, other programs share /dev/shm.
		s.settle(leftoverFiles, func() error { return noneOf(sharedMemoryFiles()) })
	}
}

// anonymousFile matches what MPICH 4.0, UCX and Open MPI 4 may leave when a rank is killed in MPI_Init. Nothing in those names
// tells a launcher whose they are.
var anonymousFile = regexp.MustCompile(`/(mpich_shar_tmp\w+|ucx_shm_posix_\w+|open_mpi\.\d+)$`)

// sharedMemoryFiles returns what is in /dev/shm on all hosts of the cluster.
func sharedMemoryFiles() []string {
	files := must(filepath.Glob("/dev/shm/*"))
	for _, name := range numbered("node", clusterNodes) {
		files = append(files, must(filepath.Glob(rootOf(name)+"dev/shm/*"))...)
	}
	return slices.DeleteFunc(files, anonymousFile.MatchString)
}

// rootOf returns the path by which the files of one of the cluster's nodes are reached.
func rootOf(node string) string {
	sshd := strings.TrimSpace(string(must(os.ReadFile("/run/cluster/" + node + "/sshd.pid"))))
	return "/proc/" + sshd + "/root/"
}

// settle is for after the last job. It counts a finding unless try comes to succeed.
func (s *site) settle(c counter, try func() error) {
	if err := testenv.Eventually(try); err != nil {
		s.count(atTheEnd, c)
		fmt.Printf("%s, %s: %v\n", atTheEnd, counterNames[c], err)
	}
}

func noneOf[T any](left []T) error {
	if len(left) > 0 {
		return fmt.Errorf("left: %v", left)
	}
	return nil
}

func filesBelow(folder string) (files []string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error { // a file may be on its way out
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}
