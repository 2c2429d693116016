package place_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Seed()
	testenv.Main(m)
}

// A machine is a made-up sysfs and an affinity mask.
type machine struct {
	sys.System
	files fstest.MapFS
	mask  []int
}

func (m machine) AllowedCPUs() ([]int, error) { return m.mask, nil }
func (m machine) CPUs() int                   { return len(m.mask) }

func (m machine) write(name, text string) { m.files[name] = &fstest.MapFile{Data: []byte(text + "\n")} }

// A shape is a machine with a NUMA node and an L3 cache in each socket, and an L2 cache for each pair of cores.
type shape struct {
	sockets, cores, threads int  // Cores are counted in a socket, and threads in a core.
	interleaved             bool // Neighbouring numbers are in different sockets, and a core's threads are far apart.
	oldNames                bool
}

func (s shape) build() machine {
	files := fstest.MapFS{}
	m := machine{System: sys.System{FS: files}, files: files}
	size := s.sockets * s.cores * s.threads
	locate := func(cpu int) (socket, core int) {
		if s.interleaved {
			return cpu % s.sockets, cpu / s.sockets % s.cores
		}
		return cpu / s.threads / s.cores, cpu / s.threads % s.cores
	}
	coreFile, socketFile := "core_cpus_list", "package_cpus_list"
	if s.oldNames {
		coreFile, socketFile = "thread_siblings_list", "core_siblings_list"
	}
	for cpu := range size {
		socket, core := locate(cpu)
		sharing := func(cores int) string {
			var cpus []int
			for other := range size {
				if otherSocket, otherCore := locate(other); otherSocket == socket && otherCore/cores == core/cores {
					cpus = append(cpus, other)
				}
			}
			return spec.Ranges(cpus)
		}
		folder := fmt.Sprintf("sys/devices/system/cpu/cpu%d/", cpu)
		m.write(folder+"topology/"+coreFile, sharing(1))
		m.write(folder+"topology/"+socketFile, sharing(s.cores))
		m.write(fmt.Sprintf("sys/devices/system/node/node%d/cpulist", socket), sharing(s.cores))
		for i, cache := range [][3]string{{"1", "Data", sharing(1)}, {"1", "Instruction", sharing(2)}, {"2", "Unified", sharing(2)}, {"3", "Unified", sharing(s.cores)}} {
			for field, name := range []string{"level", "type", "shared_cpu_list"} {
				m.write(fmt.Sprintf("%scache/index%d/%s", folder, i, name), cache[field])
			}
		}
		m.mask = append(m.mask, cpu)
	}
	return m
}

func (m machine) masked(list string) machine {
	m.mask = cpus(list)
	return m
}

// without removes the files whose names hold any of the words.
func (m machine) without(words ...string) machine {
	for name := range m.files {
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) }) {
			delete(m.files, name)
		}
	}
	return m
}

func cpus(list string) []int {
	numbers, err := spec.ParseCPUs(list)
	if err != nil {
		panic(err)
	}
	return numbers
}

// launchOf returns the order for a job that is alone on its machine.
func launchOf(size int, env ...string) msg.Launch {
	launch := msg.Launch{Size: size, Neighbors: size, Apps: []spec.App{{Ranks: size, Env: env}}}
	for rank := range size {
		launch.Ranks, launch.Turns = append(launch.Ranks, rank), append(launch.Turns, rank)
	}
	return launch
}

// outcome returns the error, or else what show makes of each seat.
func outcome(m place.Machine, how spec.Placement, launch msg.Launch, show func(place.Seat) string) string {
	seats, err := place.Seats(m, how, launch, nil)
	if err != nil {
		return err.Error()
	}
	var shown []string
	for _, seat := range seats {
		shown = append(shown, show(seat))
	}
	return strings.Join(shown, " | ")
}

func cpusOf(seat place.Seat) string { return spec.Ranges(seat.CPUs) }
func envOf(seat place.Seat) string  { return strings.Join(seat.Env, " ") }

// unreadable fails the test if any file is opened.
type unreadable struct{ *testing.T }

func (u unreadable) Open(name string) (fs.File, error) {
	u.Errorf("%s was opened", name)
	return nil, fs.ErrNotExist
}
