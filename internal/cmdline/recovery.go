package cmdline

import (
	"errors"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/spec"
)

const (
	maxRestarts = 1_000_000
	// leastInterval keeps a slip such as 1ms from drowning the ranks in signals.
	leastInterval = 10 * time.Millisecond
	optionalJob   = "[PID|slurm:JOBID]"
)

func recoveryOptions() []option {
	return []option{
		{names: "max-restarts", values: "N", help: "after a failure, start the job again, up to N times",
			detail: "Ranks see MUSTER_RESTART_COUNT. A lost host's ranks go to unused slots of the host list.",
			apply: func(p *parser, v []string) error {
				restarts, err := strconv.Atoi(v[0])
				p.Job.Recovery.MaxRestarts = restarts
				if err != nil || restarts < 0 || restarts > maxRestarts {
					return errors.New("not a whole number from 0 to " + strconv.Itoa(maxRestarts))
				}
				return nil
			}},
		{names: "restart", values: "job|rank", choices: "job rank", help: "what -max-restarts starts again (default job)",
			detail: "A rank of package comm catches up alone, and a PMI program may be written to. An MPI program cannot have one rank replaced.",
			apply: func(p *parser, v []string) error {
				p.Job.Node.RestartsRanks = strings.EqualFold(v[0], "rank")
				if !p.Job.Node.RestartsRanks && !strings.EqualFold(v[0], "job") {
					return errors.New("not job or rank")
				}
				return nil
			}},
		{names: "with-ft", values: "ulfm|no", choices: "ulfm no", help: "tell Open MPI 5's ranks when one dies, and let them run on",
			detail: "It is short for -disable-auto-cleanup with --mca mpi_ft_enable 1. A job that outlives a killed rank or a lost host has status 0.",
			apply:  setFaultTolerance},
		{names: "checkpoint-signal", values: "SIG", help: "ask the ranks to save their state by this signal, such as USR2",
			detail: "They get it when mpiexec is told to terminate, and are stopped only after -grace.",
			apply: func(p *parser, v []string) (err error) {
				p.Job.Recovery.CheckpointSignal, err = catchableSignal(v[0])
				return err
			}},
		{names: "checkpoint-interval", values: "TIME", help: "also send the checkpoint signal this often",
			detail: "Under -restart rank it makes CheckpointDue of package comm true, rank after rank, and needs no signal.",
			apply: func(p *parser, v []string) (err error) {
				p.Job.Recovery.CheckpointInterval, err = duration(v[0])
				if err == nil && p.Job.Recovery.CheckpointInterval < leastInterval {
					return errors.New("less than " + leastInterval.String())
				}
				return err
			}},
		{names: "checkpoint-dir", values: "DIR", help: "make DIR on each host, and name it in MUSTER_CHECKPOINT_DIR",
			detail: "When the job restarts, ranks move only to a host that shares it with the one that they ran on. The checkpoints of package comm go there on the host of mpiexec.",
			apply: func(p *parser, v []string) (err error) {
				if v[0] == "" {
					return errEmpty
				}
				p.Job.Node.CheckpointDir, err = filepath.Abs(v[0])
				return err
			}},
	}
}

// faultToleranceVariable turns on ULFM in Open MPI's library.
const faultToleranceVariable = "OMPI_MCA_mpi_ft_enable"

func setFaultTolerance(p *parser, v []string) error {
	switch strings.ToLower(v[0]) {
	case "ulfm", "mpi", "yes", "true", "1":
		p.Job.FailFast, p.Job.Node.RunsOn = false, true
		p.scope.variables = p.scope.variables.With(faultToleranceVariable, "1")
	case "no", "false", "0":
	default:
		return errors.New("not ulfm or no")
	}
	return nil
}

// enablesFaultTolerance reads the variable as Open MPI reads any of its flags.
func enablesFaultTolerance(app spec.App) bool {
	value, _ := app.Whole().Env.Lookup(faultToleranceVariable)
	if n, err := strconv.Atoi(value); err == nil {
		return n != 0
	}
	return slices.Contains([]string{"true", "t", "enabled", "yes", "y"}, strings.ToLower(value))
}

func catchableSignal(text string) (syscall.Signal, error) {
	const lastSignal = 64
	signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG"))
	if n, err := number(text, lastSignal); err == nil {
		signal = syscall.Signal(n)
	}
	switch signal {
	case 0:
		return 0, errors.New("not a signal such as USR2 or SIGUSR2")
	case unix.SIGKILL, unix.SIGSTOP:
		return 0, errors.New("no program can catch it")
	}
	return signal, nil
}

func finishRecovery(job *spec.Job) error {
	job.Node.FaultTolerant = job.Node.RunsOn && slices.ContainsFunc(job.Apps, enablesFaultTolerance)
	switch {
	case job.Recovery.CheckpointInterval > 0 && job.Recovery.CheckpointSignal == 0 && !job.Node.RestartsRanks:
		return errors.New("-checkpoint-interval needs -checkpoint-signal, or -restart rank for a program that uses package comm")
	case job.Node.Singleton != nil: // Muster does not start a singleton's rank, so these defaults cannot apply.
		job.Recovery, job.Node.RestartsRanks, job.Node.Hold = spec.Recovery{}, false, false
	case job.Node.RestartsRanks && job.Recovery.MaxRestarts == 0:
		return errors.New("-restart rank needs -max-restarts")
	}
	return nil
}

func watchOptions() []option {
	return []option{
		{names: "status", values: optionalJob, help: "list your jobs on this host, or show the ranks of one",
			detail: "It says who waits for whom in a job that hangs or is stuck. With slurm:JOBID it shows each mpiexec of that Slurm job, from a login host.", apply: setQuery},
		{names: "json", help: "with -status, print JSON", apply: on(func(p *parser) { p.query.JSON = true })},
		{names: "stacks", help: "with -status and a job, also print the ranks' backtraces",
			detail: "They show where each rank is stuck in a deadlock or another hang. " +
				"It needs eu-stack or gdb on their hosts, and py-spy for Python's own functions.",
			apply: on(func(p *parser) { p.query.Stacks = true })},
		{names: "stacks-on-timeout get-stack-traces", help: "print the ranks' backtraces when -timeout passes",
			detail: "They show where each rank was stuck, for a deadlock or another hang that nobody is there to ask about.",
			apply:  on(func(p *parser) { p.Job.Watch.StacksOnTimeout, p.Job.Node.Debuggable = true, true })},
		{names: "debuggable", help: "let your debuggers attach to the ranks, in spite of Yama",
			apply: on(func(p *parser) { p.Job.Node.Debuggable = true })},
		{names: "hold stop-on-exec", help: "stop each rank before its program runs, until SIGCONT to mpiexec",
			apply: on(func(p *parser) { p.Job.Node.Hold, p.Job.Node.Debuggable = true, true })},
		{names: "events", values: "FILE", help: "write what happens to FILE, as JSON lines",
			apply: func(p *parser, v []string) error {
				p.Job.Watch.Events = v[0]
				if v[0] == "" {
					return errEmpty
				}
				return nil
			}},
		{names: "summary", help: "end with a table of the ranks' time and memory",
			apply: on(func(p *parser) { p.Job.Watch.Summary = true })},
	}
}

func setQuery(p *parser, v []string) (err error) {
	p.Query = &p.query
	p.query.PID, p.query.SlurmJob = 0, ""
	if len(v) == 0 {
		return nil
	}
	name, isSlurms := strings.CutPrefix(v[0], "slurm:")
	if !isSlurms {
		p.query.PID, err = number(v[0], math.MaxInt32)
		return err
	}
	p.query.SlurmJob = name
	if !regexp.MustCompile(`^[1-9]\d{0,9}([_+]\d{1,9})?$`).MatchString(name) {
		return errors.New("not a Slurm job such as slurm:1234, or a task of an array such as slurm:1234_5")
	}
	return nil
}

func (p *parser) checkQuery() error {
	switch {
	case p.query.Stacks && p.query.PID == 0 && p.query.SlurmJob == "":
		return errors.New("-stacks needs -status PID or -status slurm:JOBID; for a job that is to start, there is -stacks-on-timeout")
	case p.query.JSON && p.Query == nil:
		return errors.New("-json needs -status")
	case p.Query != nil && len(p.Job.Apps[0].Args) > 0:
		return errors.New("-status takes no program")
	}
	return nil
}
