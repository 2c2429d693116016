package soak

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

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
	faults    []*fault
	env       []string
	residents map[int]bool // the processes that were there before the first job
}

// conduct reports whether all went well.
func conduct(p plan) bool {
	s := &site{plan: p, faults: faultsFor(p.OnCluster)}
	s.furnish()
	s.startServers()
	if s.Jobs > 0 {
		check(s.command("sh", "-c", "while :; do :; done").Start())
	} else {
		s.Jobs = len(s.faults)
	}
	s.residents = map[int]bool{}
	for _, resident := range family() {
		s.residents[resident.PID] = true
	}

	var running errgroup.Group
	running.SetLimit(jobsAtOnce)
	for id := range s.Jobs {
		running.Go(func() error {
			s.draw(id).run()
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

func (s *site) path(parts ...string) string {
	return filepath.Join(append([]string{s.Folder}, parts...)...)
}

func (s *site) furnish() {
	unix.Umask(0) // some jobs are another user's
	check(os.MkdirAll(s.path("bin"), 0o755))
	for _, program := range []string{s.Mpiexec, s.Pmiserv, "testdata/rank.sh", "testdata/login.sh"} {
		check(os.WriteFile(s.path("bin", filepath.Base(program)), must(os.ReadFile(program)), 0o755))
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
	s.settle(atTheEnd, leftoverProcesses, func() error {
		return noneOf(slices.DeleteFunc(family(), func(p process) bool { return s.residents[p.PID] }))
	})
}

// settle counts a finding unless try comes to succeed.
func (s *site) settle(row string, c counter, try func() error) {
	if err := testenv.Eventually(try); err != nil {
		s.count(row, c)
		fmt.Printf("%s, %s: %v\n", row, counterNames[c], err)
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
