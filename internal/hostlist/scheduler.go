package hostlist

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

// A Scheduler gives a job its hosts.
type Scheduler struct {
	Name     string
	Launcher string // Launcher is the scheduler's own way to start a process on a host.
	// Variables are all set in an allocation. Each lists the names that it has had, with spaces between.
	Variables []string

	// read is given the value of the first of the Variables.
	read func(value string, env spec.Env) ([]spec.Host, error)
}

// Schedulers returns all known schedulers, in the order in which they are looked for.
func Schedulers() []Scheduler {
	return []Scheduler{
		{"slurm", "slurm", []string{slurmNodes, slurmNodeCount, slurmTasks + " SLURM_TASKS_PER_NODE_HET_GROUP_0"}, slurmHosts},
		{"lsf", "lsf", []string{"LSB_MCPU_HOSTS", "LSF_BINDIR"}, lsfHosts},
		{"sge", "sge", []string{"PE_HOSTFILE", "SGE_ROOT", "ARC"}, sgeHosts},
		{"pbs", "ssh", []string{"PBS_NODEFILE"}, pbsHosts},
	}
}

// Lacks returns the name of a variable that an allocation would have set, or "" if env is that of an allocation.
func (s Scheduler) Lacks(env spec.Env) string {
	for _, names := range s.Variables {
		if name, value := env.First(names); value == "" {
			return name
		}
	}
	return ""
}

// Hosts returns the hosts of the allocation.
func (s Scheduler) Hosts(env spec.Env) ([]spec.Host, error) {
	name, value := env.First(s.Variables[0])
	hosts, err := s.read(value, env)
	if err == nil && len(hosts) == 0 {
		err = errors.New("no host is listed")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return hosts, nil
}

func lsfHosts(pairs string, _ spec.Env) ([]spec.Host, error) {
	var l list
	for pair := range slices.Chunk(strings.Fields(pairs), 2) {
		if err := l.addCounted(pair); err != nil {
			return nil, err
		}
	}
	return l.hosts, nil
}

func sgeHosts(file string, _ spec.Env) ([]spec.Host, error) {
	return readLines(file, func(l *list, host, rest string) error {
		return l.addCounted(append([]string{host}, strings.Fields(rest)...))
	})
}

func pbsHosts(file string, _ spec.Env) ([]spec.Host, error) { return File{Name: file}.Read() }

// addCounted takes a name and its number of slots, and disregards any more words.
func (l *list) addCounted(words []string) error {
	if len(words) < 2 {
		return fmt.Errorf("%s has no number of slots", quote(words[0]))
	}
	return l.addAll(words[0], func(host *spec.Host) (err error) {
		host.Slots, err = slots(words[1])
		return err
	})
}
