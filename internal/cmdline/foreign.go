package cmdline

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/mapping"
	"github.com/muster/muster/internal/spec"
)

// These are what to use for several spellings of one thing.
const (
	xmlAdvice         = "for a program to read, there are -events and -outfile-pattern"
	xtermAdvice       = "use -panes, which gives each of those ranks a pane of tmux"
	childStatusAdvice = "spawned ranks count like any others; -print-all-exitcodes shows each rank's status"
	restartAdvice     = "use -max-restarts, with -restart rank if the program is written for that"
	preloadAdvice     = "copy the files to each host first, as with scp or sbcast"
	debuggerAdvice    = "use -panes or -interactive with the debugger as the program, or -hold and then attach"
	toolAdvice        = "run the tool as the program"
)

// foreignOptions are the rows that are there for scripts which were written for Open MPI's or Intel's launcher.
func foreignOptions() []option {
	return []option{
		{names: appFileOption, values: "FILE", help: "read the programs from FILE, each on a line with its own options",
			detail: "It is -configfile, but hosts and variables on the first line too belong to that line alone."},
		{names: "pernode", help: "the same as -ppn 1", apply: means("-ppn 1")},
		{names: "npersocket", values: "N", help: "the same as -map-by ppr:N:socket", apply: means("-map-by ppr:$:socket")},
		{names: "ppr", values: "N:PART", help: "the same as -map-by ppr:N:PART", apply: means("-map-by ppr:$")},
		{names: "bynode", help: "the same as -map-by node", apply: means("-map-by node")},
		{names: "byslot", help: "the same as -map-by slot", apply: means("-map-by slot")},
		{names: "bycore", help: "the same as -map-by core", apply: means("-map-by core")},
		{names: "bind-to-core", help: "the same as -bind-to core", apply: means("-bind-to core")},
		{names: "bind-to-socket", help: "the same as -bind-to socket", apply: means("-bind-to socket")},
		{names: "bind-to-none", help: "the same as -bind-to none", apply: means("-bind-to none")},
		{names: "cpus-per-proc cpus-per-rank", values: "N", help: "the same as PE=N in -map-by",
			apply: func(p *parser, v []string) (err error) {
				p.request.CPUsPerRank, err = number(v[0], spec.MaxCPUs)
				return err
			}},
		{names: "nooversubscribe", help: "refuse more ranks than there are slots", apply: on(func(p *parser) { p.hosts.keepsToSlots = true })},
		{names: "oversubscribe", help: "undo -nooversubscribe; otherwise --oversubscribe is not needed", apply: on(func(p *parser) { p.hosts.keepsToSlots = false })},
		{names: "default-hostfile", values: "FILE", help: "read the hosts from FILE, unless others are given",
			apply: on(func(p *parser) { p.hosts.defaultFile = new(p.current) })},
		{names: "display-allocation display-devel-allocation", help: "print the hosts and their slots on stderr",
			apply: on(func(p *parser) { p.hosts.showsSlots = true })},
		{names: "display", values: "LIST", help: "print any of allocation, map and bindings, with commas", apply: display},
		{names: "report-pid", values: "FILE", help: "write mpiexec's pid to FILE, or with - to stdout, or with + to stderr",
			apply: func(p *parser, v []string) error {
				p.PIDFile = v[0]
				if v[0] == "" {
					return errEmpty
				}
				return nil
			}},
		{names: "runtime-options rtos", values: "LIST", help: "the options of Open MPI 5 that are given so, with commas",
			detail: "They are error-nonzero-status, donotlaunch, recoverable, max-restarts=N, exec-agent=COMMAND, stop-on-exec, timeout=TIME and get-stack-traces.",
			apply:  setRuntimeOptions},
		{names: "disable-recovery", help: "undo -enable-recovery and -max-restarts",
			apply: on(func(p *parser) { p.Job.Node.RunsOn, p.Job.Recovery.MaxRestarts = false, 0 })},
		{names: "forward-signals", values: "LIST", help: "signals to pass on; QUIT, USR1, USR2, TSTP and CONT always are", apply: checkForwarded},
		{names: "launch-agent", values: "COMMAND", help: "on other hosts, run under the words that come before orted or prted",
			detail: "With apptainer exec image.sif orted, the ranks there run in that container.", apply: setLaunchAgent},
		{names: "ompi-server", values: "HOST:PORT", help: "the same as -nameserver; file:NAME reads the address from a file", apply: setOMPIServer},
		{names: "prefix", values: "DIR", help: "put DIR/bin first on the ranks' PATH, and DIR/lib on LD_LIBRARY_PATH", apply: setPrefix},
		{names: "prtemca", values: "KEY VALUE", help: "set one of the keys of Open MPI's launcher", apply: setKey("")},
		{names: "pmixmca gpmixmca", values: "KEY VALUE", help: "tune PMIx, by setting PMIX_MCA_KEY", apply: setKey("PMIX_MCA_")},
		{names: "tune am amca", values: "FILE", help: "read -mca and -x from FILE, or give it to Intel MPI if it is binary",
			detail: "A line may also have the form KEY = VALUE.", apply: tune},
		{names: "stream-buffering", values: "0|1|2", help: "have Open MPI leave output unbuffered, or buffer it by line, or fully",
			apply: func(p *parser, v []string) error {
				return errors.Join(setKey("OMPI_MCA_")(p, []string{"ompi_stream_buffering", v[0]}), setKey("OMPI_MCA_")(p, []string{"ess_base_stream_buffering", v[0]}))
			}},
		{names: "display-comm", help: "have Open MPI print its transports in MPI_Init", apply: means("-mca ompi_display_comm mpi_init")},
		{names: "display-comm-finalize", help: "have Open MPI print its transports in MPI_Finalize", apply: means("-mca ompi_display_comm mpi_finalize")},
		{names: "output-directory", values: "DIR", help: "the same as -output-filename", apply: setOutputFolder},
		{names: "gwdir", values: "DIR", help: "-wdir for each program that has none", apply: on(func(p *parser) { p.commonDir = p.current.lastValue() })},
	}
}

func ignoredOptions() []option {
	return []option{
		{names: "allow-run-as-root", help: "root needs no permission"},
		{names: "noprefix no-app-prefix", help: "PATH and LD_LIBRARY_PATH are left alone anyway"},
		{names: "fwd-environment", help: "the whole environment is passed on anyway"},
		{names: "enable-hostname-propagation disable-hostname-propagation", help: "ranks always get PMI_HOSTNAME"},
		{names: "demux", values: "NAME", help: "Hydra's way to wait for events"},
		{names: "profile", help: "Hydra's count of PMI calls"},
		{names: "exitinfo report-state-on-timeout", help: "a failure or a timeout is always explained"},
		{names: "quiet q silent-abort no-aggregate-help", help: "mpiexec says only what has gone wrong"},
		{names: "show-progress", help: "a terminal is always told which host is awaited"},
		{names: "debug-devel debug-daemons debug-daemons-file leave-session-attached", help: "the logs of Open MPI's daemons; -verbose gives Muster's"},
		{names: "novm do-not-resolve use-regexp fwd-mpirun-port enable-instant-on-support hetero-nodes", help: "how Open MPI's daemons start"},
		{names: "max-vm-size branch-count spawn-timeout", values: "N", help: "limits on another launcher's daemons; see -fanout and -host-timeout"},
		{names: "personality", values: "NAME", help: "the programming model is told from the program"},
		{names: "tmpdir", values: "DIR", help: "where another launcher keeps its own files"},
		{names: "parseable parsable", help: "the form of Open MPI's -display"},
		{names: "prot", help: "Intel's report of transports; I_MPI_DEBUG gives the library's own"},
		{names: "no-transfer line-buffer", help: "HPE's names for what mpiexec does anyway"},
	}
}

func refusedOptions() []option {
	return []option{
		{names: "order-nodes", values: "ORDER", refusal: "list the hosts in the order that you want"},
		{names: "soft", values: "RANGES", refusal: "give the number of ranks with -n"},
		{names: "arch", values: "NAME", refusal: "name the hosts with -hosts"},
		{names: "file", values: "FILE", refusal: "use -configfile"},
		{names: "gpu-subdevs-per-proc", values: "N", refusal: "use -gpus-per-proc, which counts tiles as Intel's runtime does"},
		{names: "gpu-support", values: "BOOL", refusal: "-gpus-per-proc 0 hides all GPUs"},
		{names: "gdb gdba gdb-args tv debugger stop-in-init stop-in-app", refusal: debuggerAdvice},
		{names: "gtool gtoolfile aps mps", refusal: toolAdvice},
		{names: "trace trace-imbalance trace-pt2pt trace-collectives check_mpi ilp64", refusal: "name Intel's library for that with -genv LD_PRELOAD"},
		{names: "xml xml-file", refusal: xmlAdvice},
		{names: "xterm", values: "RANKS", refusal: xtermAdvice},
		{names: "preload-binary preload-files", refusal: preloadAdvice},
		{names: "set-cwd-to-session-dir", refusal: "name a folder with -wdir"},
		{names: "index-argv-by-rank", refusal: "a rank finds its number in PMI_RANK"},
		{names: "continuous", refusal: restartAdvice},
		{names: "report-child-jobs-separately", refusal: childStatusAdvice},
		{names: "dvm hnp terminate", refusal: "to start the agents once for many jobs, run the script under mpiexec -pool"},
		{names: "report-uri", values: "FILE", refusal: "jobs meet at a pmiserv serve, which -nameserver names"},
		{names: "report-events output-proctable", refusal: "-events writes each rank's host and pid, and all else that happens"},
		{names: "display-topo", refusal: "run lstopo as the program"},
		{names: "cartofile cf", values: "FILE", refusal: "use -rankfile"},
		{names: "pset", values: "NAME", refusal: "tell the programs apart by MPI_APPNUM"},
		{names: "app-pmix-prefix", values: "DIR", refusal: "set LD_LIBRARY_PATH with -x, and name the server's library in MUSTER_LIBPMIX"},
	}
}

func display(p *parser, v []string) error {
	list, _, _ := strings.Cut(v[0], ":") // Only :parseable may follow.
	for item := range strings.SplitSeq(list, ",") {
		switch mapping.InFull(item, "allocation bindings map map-devel") {
		case "allocation":
			p.hosts.showsSlots = true
		case "bindings":
			p.Job.Node.Placement.ReportBindings = true
		case "map", "map-devel":
			p.Job.Node.Placement.ShowMap = true
		default:
			return fmt.Errorf("%s is not allocation, map or bindings; for the topology, run lstopo as the program", brief(item))
		}
	}
	return nil
}

func setRuntimeOptions(p *parser, v []string) error {
	// Each has the key that does the same, or "" if it is harmless to ignore.
	keys := map[string]string{
		"error-nonzero-status": "abort_on_non_zero_status", "donotlaunch": "do_not_launch", "recoverable": "enable_recovery",
		"max-restarts": "max_restarts", "exec-agent": "fork_agent", "autorestart": "state_base_autorestart", "continuous": "state_base_continuous",
		"report-child-jobs-separately": "report_child_jobs_separately",
		"show-progress":                "", "spawn-timeout": "", "report-state-on-timeout": "", "aggregate-help": "", "aggregate-help-messages": "",
		"fwd-environment": "", "default-exec-agent": "",
	}
	names := "timeout get-stack-traces stop-on-exec notifyerrors"
	for name := range keys {
		names += " " + name
	}
	for item := range strings.SplitSeq(v[0], ",") {
		name, value, hasValue := strings.Cut(item, "=")
		if !hasValue {
			value = "1"
		}
		var err error
		name = mapping.InFull(name, names)
		isOn, _ := mcaTruth(value)
		switch key, isKey := keys[name]; {
		case isKey:
			err = heedKey(p, key, value)
		case name == "timeout":
			p.Job.Timeout, err = clockTime(value)
		case name == "get-stack-traces", name == "stop-on-exec":
			if isOn {
				err = means("-"+name)(p, nil)
			}
		case name == "notifyerrors":
			err = errors.New("not supported: use --with-ft ulfm")
		default:
			err = errors.New("not supported; mpiexec -help runtime-options lists those that are")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", brief(name), err)
		}
	}
	return nil
}

// clockTime reads [[[DAYS:]HOURS:]MINUTES:]SECONDS.
func clockTime(text string) (total time.Duration, err error) {
	units, fields := []time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour}, strings.Split(text, ":")
	slices.Reverse(fields)
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 16)
		if err != nil || i >= len(units) {
			return 0, errors.New("not a time such as 90 or 1:30:00")
		}
		total += time.Duration(n) * units[i]
	}
	return total, nil
}

func checkForwarded(_ *parser, v []string) error {
	for name := range strings.SplitSeq(v[0], ",") {
		signal, _ := catchableSignal(name)
		if !slices.Contains([]unix.Signal{unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGCONT}, signal) {
			return errors.New("not supported: QUIT, USR1, USR2, TSTP and CONT are always passed on, so use one of those")
		}
	}
	return nil
}

func setLaunchAgent(p *parser, v []string) error {
	words, err := splitWords(v[0])
	if err != nil {
		return err
	}
	daemon := slices.IndexFunc(words, func(word string) bool { return filepath.Base(word) == "orted" || filepath.Base(word) == "prted" })
	if daemon < 0 {
		return errors.New("not supported: only a command that ends in orted or prted can be made to run Muster's agent; run a wrapper as the program")
	}
	p.Job.Cluster.Wrapper = words[:daemon]
	return nil
}

func setOMPIServer(p *parser, v []string) error {
	address := v[0]
	if scheme, name, _ := strings.Cut(address, ":"); strings.EqualFold(scheme, "file") {
		text, err := readKeyFile(name)
		if err != nil {
			return err
		}
		address = strings.TrimSpace(text)
	}
	if CheckAddress(address) != nil || strings.Contains(address, ";") || strings.HasPrefix(strings.ToLower(address), "pid:") {
		return errors.New("not supported: run pmiserv serve in place of ompi-server, and give its HOST:PORT")
	}
	p.Job.Cluster.NameServer = address
	return nil
}

func setPrefix(p *parser, v []string) error {
	if v[0] == "" {
		return errEmpty
	}
	return errors.Join(prependVariable(p, []string{"PATH", filepath.Join(v[0], "bin")}), prependVariable(p, []string{"LD_LIBRARY_PATH", filepath.Join(v[0], "lib")}))
}
