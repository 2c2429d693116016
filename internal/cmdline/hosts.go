package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/spec"
)

const onlyThisHost = "Muster runs ranks on this host only"

// hostState is what the options have said about hosts. A job that is meant for others must not run here unnoticed.
type hostState struct {
	file            *setting // a host file that no list has replaced
	chosen          bool     // the user has chosen hosts, so a scheduler's allocation does not count
	forks           bool
	universeIsSlots bool
}

func hostOptions() []option {
	return []option{
		{names: "ppn perhost npernode grr", values: "N", variables: "I_MPI_PERHOST", help: "give this host N slots",
			detail: "A program with no -n gets a rank for each slot.", apply: setPerHost},
		{names: "N", values: "N", firstForAll: true, help: "give each host N slots; on one host it agrees with -n", apply: setPerHost},
		{names: "rr", help: "the same as -ppn 1", apply: on(func(p *parser) { p.scope.perHost = 1 })},
		{names: "hosts host H hostlist machine machines machinelist", values: "HOST[:SLOTS],...", firstForAll: true,
			help: "name this host and its slots; any other host is refused", apply: setHosts,
			detail: "This host is localhost, 127.0.0.1, ::1 or its own name. No name is looked up. An entry has 1 slot by default."},
		{names: "hostfile f machinefile", values: "FILE", help: "a host file is refused, except for the name HYDRA_USE_LOCALHOST", apply: setHostFile,
			variables: "HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE OMPI_MCA_orte_default_hostfile"},
		{names: "launcher bootstrap", values: "NAME", variables: "HYDRA_LAUNCHER HYDRA_BOOTSTRAP", apply: setLauncher,
			help: "how ranks start: fork, ssh or rsh, which are alike on this host"},
		{names: "rmk", values: "NAME", variables: "HYDRA_RMK", help: "where hosts come from: only user, which disregards a scheduler",
			apply: func(p *parser, v []string) error {
				if p.hosts.chosen = true; !strings.EqualFold(v[0], "user") {
					return errors.New("not supported: " + onlyThisHost + ", so only user is")
				}
				return nil
			}},
		{names: "iface", values: "NAME", variables: "HYDRA_IFACE", help: "the network interface for MPICH's TCP transport",
			detail: "It sets MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE.",
			apply: func(p *parser, v []string) error {
				return setVariable(p, []string{"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", v[0]})
			}},
	}
}

func setPerHost(p *parser, v []string) (err error) {
	if v[0] == "all" || v[0] == "allcores" { // Intel MPI's words for a slot on each CPU
		p.scope.perHost = runtime.NumCPU()
		return nil
	}
	p.scope.perHost, err = number(v[0], spec.MaxRanks)
	return err
}

func setHosts(p *parser, v []string) error {
	own, err := os.Hostname()
	if err != nil {
		return err
	}
	p.scope.listed = 0
	for entry := range strings.SplitSeq(v[0], ",") {
		name, count := splitHost(strings.TrimSpace(entry))
		slots, err := number(count, spec.MaxRanks)
		switch {
		case name == "":
			return errors.New("a host's name is empty")
		case !isThisHost(name, own):
			return fmt.Errorf("%s is another host, which is not supported: %s (%s)", brief(name), onlyThisHost, own)
		case err != nil:
			return fmt.Errorf("the number of slots is %w", err)
		}
		p.scope.listed += slots
	}
	if p.scope == &p.everyone {
		p.hosts.file, p.hosts.chosen = nil, true
	}
	return nil
}

// splitHost takes an IPv6 address alone, or in brackets before a number of slots.
func splitHost(entry string) (name, slots string) {
	i := strings.LastIndexByte(entry, ':')
	if i < 0 || strings.Contains(entry[:i], ":") && !strings.HasSuffix(entry[:i], "]") {
		return strings.Trim(entry, "[]"), "1"
	}
	return strings.Trim(entry[:i], "[]"), entry[i+1:]
}

func isThisHost(name, own string) bool {
	short, _, _ := strings.Cut(own, ".")
	return slices.ContainsFunc([]string{"localhost", "127.0.0.1", "::1", own, short},
		func(known string) bool { return strings.EqualFold(name, known) })
}

func setHostFile(p *parser, v []string) error {
	p.hosts.file, p.hosts.chosen = new(p.current), true
	if v[0] == "HYDRA_USE_LOCALHOST" {
		p.hosts.file = nil
	}
	return nil
}

func setLauncher(p *parser, v []string) error {
	name := strings.ToLower(v[0])
	if p.hosts.forks = name == "fork"; !p.hosts.forks && name != "ssh" && name != "rsh" {
		return errors.New("not supported: " + onlyThisHost + ", so only fork, ssh and rsh are")
	}
	return nil
}

func (p *parser) finishHosts() error {
	p.slots = cmp.Or(p.everyone.perHost, p.everyone.listed)
	if p.hosts.file != nil {
		return fmt.Errorf("%s: host files are not supported: %s", p.hosts.file, onlyThisHost)
	}
	if p.hosts.forks {
		return nil
	}
	value, _ := p.env.Lookup("HYDRA_LAUNCHER_AUTOFORK")
	if forks, err := truth(value); err == nil && !forks {
		return fmt.Errorf("HYDRA_LAUNCHER_AUTOFORK=%s is not supported: ranks on this host are started without ssh", value)
	}
	if name := p.allocationOfSeveral(); name != "" && !p.hosts.chosen && p.Job.Node.Singleton == nil {
		return fmt.Errorf("%s gives the job several hosts, but %s; -rmk user runs them all here", name, onlyThisHost)
	}
	return nil
}

// allocationOfSeveral returns the variable by which a scheduler says that it has allocated more than one host, or "".
func (p *parser) allocationOfSeveral() string {
	for _, name := range []string{"SLURM_JOB_NUM_NODES", "PBS_NUM_NODES", "NHOSTS"} {
		value, _ := p.env.Lookup(name)
		// NHOSTS is a name that any script might use, so it counts only under Grid Engine.
		if hosts, _ := strconv.Atoi(value); hosts > 1 && (name != "NHOSTS" || p.isSet("PE_HOSTFILE")) {
			return name
		}
	}
	if pairs, _ := p.env.Lookup("LSB_MCPU_HOSTS"); len(strings.Fields(pairs)) > 2 {
		return "LSB_MCPU_HOSTS"
	}
	return ""
}
