package status

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pool"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// answerTime is how long a job has to answer, beyond the time that it gives its nodes.
const answerTime = 2 * time.Second

// Ask returns the text that answers a query. With an error, the text is what there is of the answer.
func Ask(query spec.Query) (string, error) {
	if query.SlurmJob != "" {
		return askSlurmJob(query)
	}
	jobs, err := connectAll()
	if err != nil {
		return "", err
	}
	if query.PID == 0 {
		return list(jobs, query.JSON)
	}
	if jobs[query.PID] == nil {
		return "", explainAbsence(query.PID, describeAll(jobs))
	}
	for pid, other := range jobs {
		if pid != query.PID {
			_ = other.Close()
		}
	}
	question, depth := byte(askRanks), msg.Usage
	if query.Stacks {
		question, depth = askStacks, msg.Stacks
	}
	report, err := ask(jobs[query.PID], question, depth.Patience()+answerTime)
	report.PID = query.PID
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "", fmt.Errorf("job %d does not answer; is it suspended?", query.PID)
	case err != nil:
		return "", fmt.Errorf("job %d has ended without an answer", query.PID)
	case query.JSON:
		return asJSON(report)
	case report.Pool != nil && query.Stacks:
		return "", fmt.Errorf("process %d is a pool; ask for the stacks of one of its jobs, which -status %[1]d lists", query.PID)
	}
	return report.text(query.Stacks), nil
}

// explainAbsence is for a process that does not listen. A job that waits in a pool does not yet.
func explainAbsence(pid int, jobs []Job) error {
	isWaiting := func(j pool.JobOverview) bool { return j.PID == pid && j.State == "waiting" }
	for _, j := range jobs {
		if j.Pool != nil && slices.ContainsFunc(j.Pool.Jobs, isWaiting) {
			return fmt.Errorf("job %d has no ranks yet: it waits for slots in a pool, which mpiexec -status %d shows", pid, j.PID)
		}
	}
	return fmt.Errorf("process %d is not the mpiexec of a job of yours on this host; mpiexec -status lists them, and a Slurm job is named as slurm:%[1]d", pid)
}

func list(connections map[int]*os.File, isJSON bool) (string, error) {
	jobs := describeAll(connections)
	if isJSON {
		return asJSON(map[string]any{"v": version, "jobs": jobs})
	}
	return listText(jobs), nil
}

// describeAll closes the connections.
func describeAll(connections map[int]*os.File) []Job {
	pids := slices.Sorted(maps.Keys(connections))
	jobs := make([]Job, len(pids))
	var askers errgroup.Group
	for i, pid := range pids {
		askers.Go(func() error {
			report, err := ask(connections[pid], askJob, answerTime)
			report.Silent = errors.Is(err, os.ErrDeadlineExceeded)
			if err == nil || report.Silent {
				report.PID = pid
				jobs[i] = report.Job
			}
			return nil
		})
	}
	_ = askers.Wait() // A job that has ended meanwhile is no error.
	return slices.DeleteFunc(jobs, func(j Job) bool { return j.PID == 0 })
}

func asJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return console.PrintableJSON(text.String()), err
}

func ask(job *os.File, question byte, patience time.Duration) (report Report, err error) {
	defer job.Close()
	err = job.SetDeadline(time.Now().Add(patience))
	if err == nil {
		_, err = job.Write([]byte{question})
	}
	if err == nil {
		err = json.NewDecoder(job).Decode(&report)
	}
	return report, err
}

// connectAll returns a connection to each of this user's jobs, by its pid.
func connectAll() (map[int]*os.File, error) {
	names, err := sys.AbstractNames(socketPrefix())
	if err != nil {
		return nil, fmt.Errorf("cannot list the jobs: %w", err)
	}
	jobs := map[int]*os.File{}
	for _, name := range names {
		socket, err := sys.ConnectAbstract(name)
		if err != nil {
			return nil, err
		}
		if socket < 0 {
			continue
		}
		pid, _ := sys.OwnUsersPeer(socket)
		if pid == 0 { // A job in another pid namespace has 0 too.
			sys.Close(socket)
		} else {
			jobs[pid] = os.NewFile(uintptr(socket), "job")
		}
	}
	return jobs, nil
}
