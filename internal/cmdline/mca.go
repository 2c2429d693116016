package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/spec"
)

// A key is an MCA parameter that Open MPI's launcher reads, and that changes where or how ranks run. The launcher's other keys
// tune its own daemons, and so mean nothing here. Any key also reaches the library.
type key struct {
	names   string // as plainKey gives them, separated by spaces
	help    string // says what it does here. An empty one is made from means.
	isFlag  bool   // It does nothing if it is false.
	means   string // is an option and its value, in which $ is the key's.
	apply   func(p *parser, value string) error
	refusal string
}

func launcherKeys() []key {
	return []key{
		{names: "default_hostfile", means: "-default-hostfile $"},
		{names: "default_dash_host", means: "-hosts $"},
		{names: "set_default_slots", help: "the slots of a bare name in a host file: a number, cores, hwthreads, sockets or numas", apply: setDefaultSlots},
		{names: "ras", help: "^slurm and its like disregard the allocation, as -rmk user does", apply: chooseAllocation},
		{names: "plm", help: "rsh, ssh, slurm and lsf are -launcher, and ^slurm or ^lsf choose ssh", apply: chooseLauncher},
		{names: "plm_rsh_force_rsh plm_rsh_disable_qrsh", isFlag: true, help: "ssh starts the hosts under Grid Engine too",
			apply: func(p *parser, _ string) error { return chooseLauncher(p, "^sge") }},
		{names: "plm_rsh_agent rsh_agent", help: "the command to run in place of ssh; it gets the host and a command",
			apply: func(p *parser, value string) error {
				p.launcher.agent = value
				return nil
			}},
		{names: "plm_rsh_args", help: "more options for that command",
			apply: func(p *parser, value string) (err error) {
				p.launcher.sshArgs, err = splitWords(value)
				return err
			}},
		{names: "plm_slurm_args", help: "more options for srun",
			apply: func(p *parser, value string) (err error) {
				p.launcher.srunArgs, err = splitWords(value)
				return err
			}},
		{names: "launch_agent", means: "-launch-agent $"},
		{names: "fork_agent odls_base_exec_agent", help: "a command that each program is given to as its arguments", apply: setExecAgent},
		{names: "mca_base_env_list", help: "-x for each entry, with ; or mca_base_env_list_delimiter between them", apply: exportList},
		{names: "mca_base_envar_file_prefix mca_base_param_file_prefix", means: "-tune $"},
		{names: "abort_on_non_zero_status state_base_error_non_zero_exit", help: "if true, -fail-fast",
			apply: func(p *parser, value string) (err error) {
				p.Job.FailFast, err = mcaTruth(value)
				return err
			}},
		{names: "enable_recovery state_base_recoverable", isFlag: true, means: "-disable-auto-cleanup"},
		{names: "max_restarts state_base_max_restarts", means: "-max-restarts $"},
		{names: "do_not_launch", isFlag: true, means: "-dry-run"},
		{names: "server", means: "-ompi-server $"},
		{names: "tag_output", isFlag: true, means: "-l"},
		{names: "timestamp_output", isFlag: true, means: "-timestamp-output"},
		{names: "iof_base_redirect_app_stderr_to_stdout", isFlag: true, means: "-merge-stderr-to-stdout"},
		{names: "display_alloc ras_base_display_alloc", isFlag: true, means: "-display-allocation"},
		{names: "rmaps_base_display_map", isFlag: true, means: "-display-map"},
		{names: "rmaps", help: "seq is -map-by seq", apply: chooseMapper},
		{names: "rmaps_base_mapping_policy rmaps_base_schedule_policy", means: "-map-by $"},
		{names: "rmaps_base_ranking_policy", means: "-rank-by $"},
		{names: "rmaps_base_pernode rmaps_ppr_pernode", isFlag: true, means: "-pernode"},
		{names: "rmaps_base_n_pernode rmaps_ppr_n_pernode", means: "-ppn $"},
		{names: "rmaps_base_n_persocket rmaps_ppr_n_persocket", means: "-npersocket $"},
		{names: "rmaps_base_pattern rmaps_ppr_pattern", means: "-ppr $"},
		{names: "rmaps_base_bycore", isFlag: true, means: "-bycore"},
		{names: "rmaps_base_byslot", isFlag: true, means: "-byslot"},
		{names: "rmaps_base_bynode", isFlag: true, means: "-bynode"},
		{names: "rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", means: "-cpus-per-proc $"},
		{names: "rmaps_base_no_schedule_local", isFlag: true, means: "-nolocal"},
		{names: "rmaps_base_no_oversubscribe", isFlag: true, means: "-nooversubscribe"},
		{names: "rankfile rmaps_rank_file_path", means: "-rankfile $"},
		{names: "hwloc_base_binding_policy", means: "-bind-to $"},
		{names: "hwloc_base_bind_to_core", isFlag: true, means: "-bind-to-core"},
		{names: "hwloc_base_bind_to_socket", isFlag: true, means: "-bind-to-socket"},
		{names: "hwloc_base_report_bindings", isFlag: true, means: "-report-bindings"},
		{names: "hwloc_base_cpu_list hwloc_base_cpu_set hwloc_base_slot_list", means: "-cpu-list $"},
		{names: "hwloc_base_use_hwthreads_as_cpus", isFlag: true, means: "-use-hwthread-cpus"},
		{names: "hwloc_base_mem_alloc_policy", means: "-membind $"},
		{names: "ess_base_forward_signals ess_hnp_forward_signals", means: "-forward-signals $"},
		{names: "rmaps_rank_file_physical", isFlag: true, refusal: "a rank file has logical numbers; -bind-to user:LIST takes Linux's"},
		{names: "rmaps_dist_device", refusal: "use -gpus-per-proc with -bind-to, or -bind-to user:LIST"},
		{names: "hwloc_base_topo_file hwloc_use_topo_file rmaps_base_topology", refusal: "each host's own topology is used"},
		{names: "xml_output", isFlag: true, refusal: xmlAdvice},
		{names: "xml_file", refusal: xmlAdvice},
		{names: "xterm", refusal: xtermAdvice},
		{names: "report_child_jobs_separately", isFlag: true, refusal: childStatusAdvice},
		{names: "state_base_continuous state_base_autorestart", isFlag: true, refusal: restartAdvice},
	}
}

// plainKey returns the one name for what Open MPI 4 and 5 call a key.
func plainKey(name string) string {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "orte_"), "prte_")
	return strings.NewReplacer("plm_ssh_", "plm_rsh_", "force_ssh", "force_rsh", "rmaps_default_", "rmaps_base_", "hwloc_default_", "hwloc_base_").Replace(name)
}

// heedKey acts on a key if it is one of the launcher's.
func heedKey(p *parser, name, value string) error {
	keys, name := launcherKeys(), plainKey(name)
	at := slices.IndexFunc(keys, func(k key) bool { return slices.Contains(strings.Fields(k.names), name) })
	if at < 0 || value == "" {
		return nil
	}
	k := keys[at]
	if k.isFlag {
		if isOn, err := mcaTruth(value); !isOn {
			return err
		}
	}
	switch {
	case k.refusal != "":
		return errors.New("not supported: " + k.refusal)
	case k.apply != nil:
		return k.apply(p, value)
	}
	return means(k.means)(p, []string{value})
}

// mcaTruth reads a flag as Open MPI does.
func mcaTruth(value string) (bool, error) {
	if n, err := strconv.Atoi(value); err == nil {
		return n != 0, nil
	}
	switch strings.ToLower(value) {
	case "true", "t", "yes", "y", "enabled":
		return true, nil
	case "false", "f", "no", "n", "disabled":
		return false, nil
	}
	return false, errors.New("not 1 or 0")
}

// setKey returns the action of an option that sets a key for the ranks, as the variable that starts with that prefix.
func setKey(prefix string) func(*parser, []string) error {
	return func(p *parser, v []string) error {
		if v[0] == "" || strings.Contains(v[0], "=") {
			return errors.New("not the name of a parameter")
		}
		if prefix != "" {
			p.scope.variables = p.scope.variables.With(prefix+v[0], v[1])
		}
		return heedKey(p, v[0], v[1])
	}
}

// keysIn returns a setting for each variable that gives a key. Version 5's own names come last, and so win.
func keysIn(env spec.Env) (settings []setting) {
	for _, prefix := range []string{"OMPI_MCA_", "PRTE_MCA_"} {
		for _, entry := range env {
			if rest, isKey := strings.CutPrefix(entry, prefix); isKey {
				name, value, _ := strings.Cut(rest, "=")
				settings = append(settings, setting{option: &option{apply: setKey("")}, spelling: brief(entry), given: []string{name, value}, fromVariable: true})
			}
		}
	}
	return settings
}

func setDefaultSlots(p *parser, value string) (err error) {
	parts := map[string]spec.Part{"cores": spec.Core, "hwthreads": spec.Thread, "sockets": spec.Socket, "packages": spec.Socket, "numas": spec.NUMA}
	p.hosts.slotPart, p.hosts.bareSlots = parts[strings.ToLower(value)], 0
	if p.hosts.slotPart != "" {
		return nil
	}
	p.hosts.bareSlots, err = number(value, spec.MaxRanks)
	if err != nil {
		return fmt.Errorf("%w, cores, hwthreads, sockets or numas", err)
	}
	return nil
}

// components reads a choice such as a,b or ^a,b, and gives Open MPI's schedulers the names that they have here.
func components(value string) (names []string, excludes bool) {
	value, excludes = strings.CutPrefix(strings.ToLower(value), "^")
	return strings.Split(strings.NewReplacer("gridengine", "sge", "tm", "pbs", "rsh", "ssh").Replace(value), ","), excludes
}

func chooseAllocation(p *parser, value string) error {
	if names, excludes := components(value); excludes {
		p.hosts.disregarded = names
	}
	return nil
}

func chooseLauncher(p *parser, value string) error {
	names, excludes := components(value)
	switch {
	case excludes:
		p.launcher.avoided = append(p.launcher.avoided, names...)
	case slices.Contains(names, "slurm"), slices.Contains(names, "lsf"), slices.Contains(names, "isolated"), slices.Contains(names, "pbs"):
		// Open MPI's launcher can use these only where mpiexec does by default.
	case slices.Contains(names, "ssh"):
		p.launcher.avoided = append(p.launcher.avoided, "slurm", "lsf")
	default:
		return errors.New("not supported; rsh, ssh, slurm and lsf are")
	}
	return nil
}

func chooseMapper(p *parser, value string) error {
	switch value {
	case "seq":
		return p.request.MapBy(value)
	case "mindist", "resilient":
		return errors.New("not supported; use -map-by or -rankfile")
	}
	return nil
}

func setExecAgent(p *parser, value string) (err error) {
	p.launcher.execAgent, err = splitWords(value)
	return err
}

func exportList(p *parser, value string) error {
	const delimiterKey = "OMPI_MCA_mca_base_env_list_delimiter"
	delimiter := ";"
	if given, _ := slices.Concat(p.scope.variables, p.env).Lookup(delimiterKey); given != "" {
		delimiter = given
	}
	for entry := range strings.SplitSeq(value, delimiter) {
		if entry == "" {
			continue
		}
		if err := exportVariable(p, []string{entry}); err != nil {
			return err
		}
	}
	return nil
}
