package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/trust"
)

const (
	launcherNames      = "ssh rsh slurm lsf sge fork"
	portRangeVariables = "MPIR_CVAR_CH3_PORT_RANGE MPIR_PARAM_CH3_PORT_RANGE MPICH_CH3_PORT_RANGE " +
		"MPIR_CVAR_PORTRANGE MPIR_PARAM_PORTRANGE MPICH_PORTRANGE MPIR_CVAR_PORT_RANGE MPIR_PARAM_PORT_RANGE MPICH_PORT_RANGE " +
		"MPIEXEC_PORT_RANGE MPIEXEC_PORTRANGE I_MPI_PORT_RANGE"
)

// launcherState is what Open MPI's keys have said. Which of it counts depends on the launcher.
type launcherState struct {
	avoided           []string // These launchers are not to be used, though the job is in their scheduler's allocation.
	agent             string   // agent has commands to run in place of ssh, with colons between.
	sshArgs, srunArgs []string
	execAgent         []string
}

func launcherOptions() []option {
	return []option{
		{names: "launcher bootstrap", values: "NAME", choices: launcherNames, apply: setLauncher,
			variables: "HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP", yields: "slurm", // Slurm itself sets that.
			help:   "how other hosts are reached: ssh, rsh, slurm, lsf, sge or fork",
			detail: "The default is the scheduler's own in an allocation, and otherwise ssh. fork runs every host's ranks here, for tests."},
		{names: "launcher-exec bootstrap-exec", values: "PATH", variables: "HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC",
			help: "the program to run in place of ssh, srun or the like",
			apply: func(p *parser, v []string) error {
				p.Job.Cluster.Exec = v[0]
				return nil
			}},
		{names: "bootstrap-exec-args", values: "WORDS", help: "more options for that program, quoted as in a config file",
			variables: "HYDRA_LAUNCHER_EXTRA_ARGS HYDRA_LAUNCH_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", yields: "--external-launcher",
			apply: func(p *parser, v []string) (err error) {
				p.Job.Cluster.Args, err = splitWords(v[0])
				return err
			}},
		{names: "enable-x", help: "have ssh forward X", apply: on(func(p *parser) { p.Job.Cluster.X11 = new(true) })},
		{names: "disable-x", help: "keep ssh from forwarding X (the default)", apply: on(func(p *parser) { p.Job.Cluster.X11 = new(false) })},
		{names: "no-ship", help: "never copy Muster to a host that lacks it", apply: on(func(p *parser) { p.Job.Cluster.NoShip = true })},
		{names: "hybrid-hosts", help: "find Muster on each host's PATH, and start in the login's folder",
			apply: on(func(p *parser) { p.Job.Cluster.Hybrid = true })},
		{names: "iface", values: "NAME|CIDR", variables: "HYDRA_IFACE I_MPI_HYDRA_IFACE", help: "the network on which other hosts connect to this one",
			detail: "It sets MUSTER_IFACE for package comm. An interface's name also sets MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE.", apply: setInterface},
		{names: "localhost", values: "NAME", help: "the name by which other hosts reach this one",
			apply: func(p *parser, v []string) error {
				p.Job.Cluster.Callback = v[0]
				if v[0] == "" {
					return errEmpty
				}
				return nil
			}},
		{names: "fanout", values: "K", help: "start the hosts as a tree, at most K from each",
			detail: "The hosts must be able to log in to each other. With 0, the default, mpiexec starts them all. " +
				"Under Slurm, srun starts them all, and K is how many get a fence's data from one process (default 32).",
			apply: func(p *parser, v []string) (err error) {
				p.Job.Cluster.Fanout = 0
				if v[0] != "0" {
					p.Job.Cluster.Fanout, err = number(v[0], spec.MaxHosts)
				}
				return err
			}},
		{names: "host-timeout", values: "TIME", help: "end the job when a host is silent for TIME (default 30s)",
			apply: func(p *parser, v []string) (err error) {
				p.Job.Cluster.HostTimeout, err = duration(v[0])
				if err == nil && p.Job.Cluster.HostTimeout == 0 {
					return errors.New("the time must be more than 0")
				}
				return err
			}},
	}
}

func setLauncher(p *parser, v []string) error {
	name := strings.ToLower(v[0])
	intels := map[string]string{"srun": "slurm", "blaunch": "lsf", "qrsh": "sge"}
	p.Job.Cluster.Launcher, p.launcher.avoided = cmp.Or(intels[name], name), nil
	if !slices.Contains(strings.Fields(launcherNames), p.Job.Cluster.Launcher) {
		return errors.New("not supported; ssh, rsh, slurm, lsf, sge and fork are")
	}
	return nil
}

func setInterface(p *parser, v []string) error {
	p.Job.Cluster.Interface = v[0]
	p.scope.variables = p.scope.variables.With("MUSTER_IFACE", v[0])
	switch {
	case v[0] == "":
		return errEmpty
	case !strings.Contains(v[0], "/"):
		return setVariable(p, []string{"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", v[0]})
	}
	if _, err := netip.ParsePrefix(v[0]); err != nil {
		return errors.New("not an interface's name, or a range such as 10.1.0.0/16")
	}
	return nil
}

// heed runs once the launcher is known.
func (said launcherState) heed(cluster *spec.Cluster) error {
	if slices.Contains(said.avoided, cluster.Launcher) {
		cluster.Launcher = "ssh"
	}
	agent, err := chooseAgent(said.agent)
	if err != nil {
		return fmt.Errorf("plm_rsh_agent: %w", err)
	}
	if agent != nil && cluster.Exec == "" && slices.Contains([]string{"ssh", "rsh", "sge"}, cluster.Launcher) {
		cluster.Launcher, cluster.Exec, cluster.Args = "rsh", agent[0], slices.Concat(agent[1:], cluster.Args) // rsh gets no option of ours.
		if filepath.Base(agent[0]) == "ssh" {
			cluster.Launcher = "ssh"
		}
	}
	switch cluster.Launcher {
	case "ssh", "rsh":
		cluster.Args = append(cluster.Args, said.sshArgs...)
	case "slurm":
		if !slices.Equal(cluster.Args, said.srunArgs) { // Slurm tells every launcher the same.
			cluster.Args = append(cluster.Args, said.srunArgs...)
		}
	}
	return nil
}

// chooseAgent returns the first of some commands that is installed, or else the last. It returns nil for Open MPI's default.
func chooseAgent(commands string) (words []string, err error) {
	if strings.ReplaceAll(commands, " ", "") == "ssh:rsh" {
		return nil, nil
	}
	for command := range strings.SplitSeq(commands, ":") {
		words, err = splitWords(command)
		if err != nil || len(words) == 0 {
			break
		}
		if _, notFound := exec.LookPath(words[0]); notFound == nil {
			break
		}
	}
	return words, err
}

// wrapPrograms comes last, since the rest looks at the programs themselves.
func (said launcherState) wrapPrograms(apps []spec.App) {
	for i, app := range apps {
		if len(said.execAgent) > 0 && len(app.Args) > 0 {
			apps[i].Args = slices.Concat(said.execAgent, app.Args)
		}
	}
}

// finishLauncher runs once the hosts and the scheduler are known.
func (p *parser) finishLauncher() error {
	cluster := &p.Job.Cluster
	cluster.Launcher = cmp.Or(cluster.Launcher, "ssh")
	if err := p.launcher.heed(cluster); err != nil {
		return err
	}
	if cluster.Launcher != "slurm" { // Slurm puts this argument in the environment, whichever launcher is then chosen.
		cluster.Args = slices.DeleteFunc(cluster.Args, func(arg string) bool { return arg == "--external-launcher" })
	}
	settleOwnHostInSlurm(p.view, p.env)
	if name, value := p.env.First("HYDRA_LAUNCHER_AUTOFORK"); value != "" {
		forks, err := truth(value)
		cluster.NoFork = !forks
		if err != nil {
			return fmt.Errorf("%s=%s: %w", name, brief(value), err)
		}
	}
	if p.view.isListed(func(host spec.Host) bool { return host.User != "" }) {
		if self, err := user.Current(); err == nil { // A user with no name matches no login name in the list.
			cluster.Login = self.Username
		}
	}
	return readPortRange(p.env, cluster)
}

func readPortRange(env spec.Env, cluster *spec.Cluster) error {
	name, value := env.First(portRangeVariables)
	if value == "" {
		return nil
	}
	from, to, _ := strings.Cut(value, ":")
	low, lowErr := strconv.ParseUint(from, 10, 16)
	high, highErr := strconv.ParseUint(to, 10, 16)
	if lowErr != nil || highErr != nil || low > high {
		return fmt.Errorf("%s=%s: not LOW:HIGH, with ports up to %d", name, brief(value), math.MaxUint16)
	}
	cluster.PortLow, cluster.PortHigh = int(low), int(high)
	return nil
}

// checkSecretFile checks the file only if the job will use it, since the user may have set its variable for all jobs.
func checkSecretFile(view hostView) error {
	cluster := view.job.Cluster
	if cluster.SecretFile == "" || (cluster.NameServer == "" && !view.isListed(func(host spec.Host) bool { return host.Server != "" })) {
		return nil
	}
	return trust.CheckPrivate(cluster.SecretFile)
}
