package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/spec"
)

const (
	maxCliques  = 1024
	maxUniverse = math.MaxInt32
	// These are acted on by the reader, since they bring more options.
	configFileOption = "configfile"
	appFileOption    = "app"
)

var errEmpty = errors.New("the name is empty")

func programOptions() []option {
	return []option{
		{names: "n np c", values: "N", perProgram: true, help: "run N ranks of this program",
			detail: "The default is the number of slots on its hosts, which is 1 with no list, allocation or -ppn.",
			apply: func(p *parser, v []string) (err error) {
				p.app.Ranks, err = number(v[0], spec.MaxRanks)
				return err
			}},
		{names: "wdir wd", values: "DIR", perProgram: true, help: "run this program in DIR",
			detail: "PWD is set to match. A program such as ./a.out is looked for there.",
			apply: func(p *parser, v []string) error {
				p.app.Dir = v[0]
				if v[0] == "" {
					return errEmpty
				}
				return nil
			}},
		{names: "path", values: "DIR:DIR", perProgram: true, help: "look for this program there, ahead of PATH",
			detail: "A relative name starts from the program's working directory.",
			apply: func(p *parser, v []string) error {
				p.app.Path = filepath.SplitList(v[0])
				return nil
			}},
		{names: configFileOption, values: "FILE", help: "read options and programs from FILE, one program a line",
			detail: "Words are quoted as in a shell, and nothing is expanded. A line with no program gives defaults."},
		{names: "dry-run do-not-launch", help: "print the placement, bindings, commands and tuning, and start nothing",
			apply: on(func(p *parser) { p.DryRun = true })},
	}
}

func endOptions() []option {
	return []option{
		{names: "timeout maxtime", values: "TIME", variables: timeoutVariables, help: "stop the job after TIME, such as 90 or 1m30s",
			detail: "The exit status is then 124. 0 and -1 mean no time limit.",
			apply: func(p *parser, v []string) (err error) {
				p.Job.Timeout = 0
				if v[0] != "-1" {
					p.Job.Timeout, err = duration(v[0])
				}
				return err
			}},
		{names: "grace", values: "TIME", help: "time from SIGTERM to SIGKILL (default 3s, or 30s after a signal)",
			apply: func(p *parser, v []string) (err error) {
				p.Job.Grace, err = duration(v[0])
				p.Job.SignalGrace = p.Job.Grace
				return err
			}},
		{names: "fail-fast", help: "stop the job when any rank exits with a nonzero status",
			detail: "It undoes an earlier -disable-auto-cleanup.",
			apply:  on(func(p *parser) { p.Job.FailFast, p.Job.Node.RunsOn = true, false })},
		{names: "disable-auto-cleanup enable-recovery", variables: "I_MPI_FAULT_CONTINUE", help: "let the other ranks run on when one dies",
			detail: "It undoes an earlier -fail-fast.",
			apply:  on(func(p *parser) { p.Job.FailFast, p.Job.Node.RunsOn = false, true })},
		{names: "enable-auto-cleanup", help: "stop the other ranks when one dies (the default)",
			apply: on(func(p *parser) { p.Job.Node.RunsOn = false })},
		{names: "linger", values: "TIME", help: "wait at most TIME for processes that outlive the ranks and hold their output",
			detail: "They are then stopped, and the exit status stays the ranks' own. Without this option the bound is 5m, and reaching it gives status 125.",
			apply: func(p *parser, v []string) error {
				linger, err := duration(v[0])
				p.Job.Linger = &linger
				return err
			}},
		{names: "keep-daemons", help: "after a success, spare what the ranks left running, and do not wait for it",
			apply: on(func(p *parser) { p.Job.KeepDaemons = true })},
		{names: "print-all-exitcodes", help: "print how each rank ended, on stderr",
			apply: on(func(p *parser) { p.Job.PrintExitCodes = true })},
	}
}

func mpiOptions() []option {
	return []option{
		{names: "usize", values: "N", variables: "MPIEXEC_UNIVERSE_SIZE", help: "set MPI_UNIVERSE_SIZE", apply: setUniverse,
			detail: "SYSTEM is the number of slots on the job's hosts. INFINITE, the default, leaves it unset, but Open MPI programs then get the slots, as from their own launcher."},
		{names: "memory-alloc-kinds mpi-memory-alloc-kinds", values: "LIST", help: "ask the MPI library for these kinds of memory",
			apply: func(p *parser, v []string) error {
				p.Job.MemoryKinds = v[0]
				return nil
			}},
		{names: "initial-errhandler", values: "NAME", help: "only mpi_errors_are_fatal, the default, is supported",
			apply: func(_ *parser, v []string) error {
				if !strings.EqualFold(v[0], "mpi_errors_are_fatal") {
					return errors.New("not supported: PMI cannot pass on a handler, so call MPI_Comm_set_errhandler")
				}
				return nil
			}},
		{names: "topolib", values: "NAME", choices: "hwloc none", help: "with none, each rank probes the hardware itself",
			detail: "With hwloc, the default, lstopo does that once on each host, if it is on PATH and a rank asks.",
			apply: func(p *parser, v []string) error {
				p.Job.Node.NoTopology = v[0] == "none"
				if v[0] != "none" && v[0] != "hwloc" {
					return errors.New("it takes hwloc or none")
				}
				return nil
			}},
		{names: "pmi-port", help: "serve PMI on a loopback port, for wrappers that close descriptors",
			apply: on(func(p *parser) { p.Job.Node.Port = true })},
		{names: "nameserver", values: "HOST:PORT", variables: "I_MPI_HYDRA_NAMESERVER", help: "share published names with other jobs, at this pmiserv serve",
			detail: "A name goes when its job does. No rank starts unless the server is reached within 10 s.",
			apply: func(p *parser, v []string) error {
				p.Job.Cluster.NameServer = v[0]
				return CheckAddress(v[0])
			}},
		{names: "secret-file", values: "FILE", variables: "MUSTER_SECRET_FILE", help: "the secret of that server, and of those in a host list",
			apply: func(p *parser, v []string) error {
				p.Job.Cluster.SecretFile = v[0]
				if v[0] == "" {
					return errEmpty
				}
				return nil
			}},
		{names: "pmix", help: "take the program for one of Open MPI: insist on PMIx, and set OMPI_COMM_WORLD_RANK and its like",
			detail: "Without it, PMIx is offered to every program that is not known to do without.",
			apply:  on(func(p *parser) { p.Job.Node.PMIx = spec.Always })},
		{names: "no-pmix", help: "never offer PMIx", apply: on(func(p *parser) { p.Job.Node.PMIx = spec.Never })},
		{names: "mca gmca omca gomca", values: "KEY VALUE", help: "tune Open MPI, by setting OMPI_MCA_KEY", apply: setKey("OMPI_MCA_"),
			detail: "The keys of Open MPI's own launcher count for mpiexec too; -help all lists them."},
		{names: "cliques", values: "N", help: "deal the ranks in turn over N nodes that pose as hosts",
			apply: func(p *parser, v []string) (err error) {
				p.Job.Cliques, err = number(v[0], maxCliques)
				return err
			}},
		{names: "pmi_args", values: "PORT IFACE KEY PID", isInternal: true, help: "serve a program that was started alone; MPI libraries use it",
			apply: func(p *parser, v []string) error {
				port, portErr := number(v[0], math.MaxUint16)
				pid, pidErr := number(v[3], math.MaxInt32)
				p.Job.Node.Singleton = &spec.Singleton{Port: port, PID: pid}
				return cmp.Or(portErr, pidErr)
			}},
	}
}

func setUniverse(p *parser, v []string) (err error) {
	p.Job.Universe, p.hosts.universeIsSlots = 0, strings.EqualFold(v[0], "SYSTEM")
	if p.hosts.universeIsSlots || strings.EqualFold(v[0], "INFINITE") {
		return nil
	}
	p.Job.Universe, err = number(v[0], maxUniverse)
	if err != nil {
		return fmt.Errorf("%w, SYSTEM or INFINITE", err)
	}
	return nil
}

func informationOptions() []option {
	return []option{
		{names: "verbose v debug", variables: "HYDRA_DEBUG I_MPI_HYDRA_DEBUG", help: "log each start, exit and PMI message on stderr",
			apply: on(func(p *parser) { p.Job.Log.Level = "trace" })},
		{names: "version info", help: "print the version", detail: "So does -V when it is the only word; otherwise that is -v.",
			read: func(r *reader, _ []string) { r.text = version() }},
		{names: "help h", values: "[all|WORD]", help: "print the main options, all of them, or those that match WORD",
			detail: "WORD is looked for in the options' names and descriptions. After another option, -help explains that one.",
			read:   func(r *reader, rest []string) { r.text = r.table.help(rest) }},
	}
}
