package slurm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/hostlist"
	"github.com/muster/muster/internal/spec"
)

// A RunningJob is one of this user's Slurm jobs, as it is seen from outside.
type RunningJob struct {
	ID string // ID is its SLURM_JOB_ID, which for a task of an array is not the name that squeue shows.
	// Node is the one that runs its batch script. Without a script it is the first, where Slurm puts an interactive shell.
	Node string
	// SessionHost is where its salloc or srun was started. It is empty for a batch job.
	SessionHost string

	component string // that Node is in, as for a [holding]
}

// A queueEntry is a line of squeue, with the fields of queueFormat.
type queueEntry struct{ id, name, leader, state, uid, isBatch, batchHost, nodes string }

// queueFormat has only fields that no user can write a | into. A field with a suffix and no width is not cut short.
const queueFormat = "JobID:|,JobArrayID:|,HetJobID:|,State:|,UserID:|,BatchFlag:|,BatchHost:|,NodeList:|"

// FindJob takes a name as squeue shows it, such as 12, 12_3 or 12+1. It blocks.
func FindJob(name string) (RunningJob, error) {
	entries, err := readQueue(name)
	if err == nil && entries[0].isHeterogeneous() { // Its script runs in its first component.
		entries, err = readQueue(entries[0].leader)
		entries = slices.DeleteFunc(entries, func(e queueEntry) bool { return e.id != e.leader })
	}
	if err != nil {
		return RunningJob{}, err
	}
	if len(entries) != 1 {
		at := slices.IndexFunc(entries, func(e queueEntry) bool { return e.state == "RUNNING" })
		if at < 0 {
			return RunningJob{}, fmt.Errorf("no part of Slurm job %s is running", name)
		}
		return RunningJob{}, fmt.Errorf("job %s is an array; name one of its tasks, such as slurm:%s", name, entries[at].name)
	}
	return entries[0].runningJob()
}

func (e queueEntry) isHeterogeneous() bool { return e.leader != "N/A" }

func (e queueEntry) runningJob() (RunningJob, error) {
	if e.uid != strconv.Itoa(os.Geteuid()) {
		return RunningJob{}, fmt.Errorf("job %s belongs to another user", e.name)
	}
	if e.state != "RUNNING" {
		return RunningJob{}, fmt.Errorf("job %s is not running; Slurm has it as %s", e.name, e.state)
	}
	job := RunningJob{ID: e.id, Node: e.batchHost}
	if e.isHeterogeneous() {
		job.component = "0"
	}
	if e.isBatch == "0" {
		nodes, err := hostlist.Parse(e.nodes)
		if err != nil || len(nodes) == 0 {
			return RunningJob{}, fmt.Errorf("squeue gives job %s the nodes %q", e.name, e.nodes)
		}
		job.Node, job.SessionHost = nodes[0].Name, e.batchHost
	}
	return job, nil
}

// readQueue returns at least one entry, or an error.
func readQueue(name string) (entries []queueEntry, err error) {
	var complaints bytes.Buffer
	command := exec.Command("squeue", "--noheader", "--all", "--states=all", "--jobs="+name, "--Format="+queueFormat)
	command.Env, command.Stderr = visitorsEnv(os.Environ()), &complaints
	output, err := command.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("squeue is not on PATH; ask from a host that has Slurm's commands")
	}
	if err != nil && !strings.Contains(complaints.String(), "Invalid job id") {
		complaint, _, _ := strings.Cut(complaints.String(), "\n")
		return nil, fmt.Errorf("squeue has failed: %s", cmp.Or(complaint, err.Error()))
	}
	for line := range strings.Lines(string(output)) {
		if f := strings.Split(line, "|"); len(f) > strings.Count(queueFormat, "|") { // A cluster's name may head the list.
			entries = append(entries, queueEntry{f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7]})
		}
	}
	if entries == nil {
		return nil, fmt.Errorf("squeue knows no job %s", name)
	}
	return entries, nil
}

// Visit returns an srun that runs a task on the job's Node. It takes nothing from the job's own steps, and gives up if it
// would have to wait for them. It dies with the process that starts it through a [sys.Supervisor].
func (j RunningJob) Visit(task ...string) *exec.Cmd {
	options := []string{"--jobid=" + j.ID, "--job-name=muster-status", "--immediate=20", "--chdir=/", "--quiet"}
	where := party{holding: holding{component: j.component, takesNone: true}, nodes: []awaitedNode{{name: j.Node}}}
	command := srunCommand(spec.Cluster{Args: options}, where, task)
	command.Env = srunEnv(visitorsEnv(os.Environ()), j.component == "")
	return command
}

// visitorsEnv keeps of Slurm's variables only those that say how to reach it. The others would hide jobs from squeue, or
// describe another allocation, if that is where the user's shell is.
func visitorsEnv(own spec.Env) spec.Env {
	return own.Without(func(name string) bool {
		starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		return slices.ContainsFunc([]string{"SLURM_", "SRUN_", "SQUEUE_"}, starts) &&
			!slices.ContainsFunc([]string{"SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SLURM_SACK_"}, starts)
	})
}
