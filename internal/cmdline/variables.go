package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/mapping"
	"github.com/muster/muster/internal/spec"
)

// A variable configures mpiexec, and is not simply the default of one option.
type variable struct{ names, help string }

func otherVariables() []variable {
	return []variable{
		{"MUSTER_OPTIONS", "default options, quoted as in a config file"},
		{spec.PoolVariable, "set by -pool, and tells each mpiexec below it where to wait for slots"},
		{"HYDRA_CONFIG_FILE", "the default -configfile; without it, ~/.mpiexec.hydra.conf"},
		{"HYDRA_ENV", "all for -genvall, anything else for -genvnone"},
		{"NO_COLOR", "if not empty, labels have no colour"},
		{"MUSTER_LIBPMIX", "the libpmix to serve Open MPI with"},
		{"MUSTER_CROWDED", "1 or 0 says whether ranks outnumber CPUs, so that MPI libraries are told not to spin"},
		{"MUSTER_TUNE", "0 withholds the settings that suit MPI libraries to a crowded host, or to one with no fabric"},
		{"MUSTER_LOG", "debug or trace logs Muster's own work on stderr"},
		{"MUSTER_LOG_FORMAT", "text or json"},
		{"HYDRA_LAUNCHER_AUTOFORK", "0 has the launcher start this host's ranks too"},
		{"SLURM_JOB_NODELIST LSB_MCPU_HOSTS PE_HOSTFILE PBS_NODEFILE", "the hosts of an allocation, unless others are given"},
		{"SLURM_CPUS_PER_TASK", "the default N of -bind-to core:N and hwthread:N"},
		{mapping.IntelVariables, "bind the ranks as Intel's launcher does, unless an option says how"},
		{portRangeVariables, "LOW:HIGH, the ports on which other hosts may connect to this one; the first that is set counts"},
	}
}

// readVariables returns a setting for each option that has a variable, unless the option itself is given.
func (r *reader) readVariables() ([]setting, error) {
	var settings []setting
	for o := range r.table.rows {
		name, value := r.variableOf(o)
		if value == "" || r.seen[o] {
			continue
		}
		s := setting{option: o, spelling: name + "=" + brief(value), fromVariable: true}
		if o.values != "" {
			s.given = []string{value}
		} else if wanted, err := truth(value); err != nil {
			return nil, fmt.Errorf("%s: %w", s, err)
		} else if !wanted {
			continue
		}
		settings = append(settings, s)
	}
	return settings, nil
}

func (r *reader) variableOf(o *option) (name, value string) {
	for candidate := range strings.FieldsSeq(o.variables) {
		if given, _ := r.env.Lookup(candidate); given != "" && (value == "" || value == o.yields) {
			name, value = candidate, given
		}
	}
	return name, value
}

func truth(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "1", "yes", "on", "true", "enable":
		return true, nil
	case "0", "no", "off", "false", "disable":
		return false, nil
	}
	return false, errors.New("not 1 or 0")
}

func (p *parser) readEnvironment() error {
	if value, _ := p.env.Lookup("HYDRA_ENV"); value != "" && value != "all" {
		p.everyone.inherit, p.everyone.filtered = inheritNone, true
	}
	noColor, _ := p.env.Lookup("NO_COLOR")
	p.Job.Output.Color = noColor == ""
	crowded, err := Crowded(p.env)
	if err != nil {
		return err
	}
	p.Job.Node.Crowded = crowded
	p.Job.Node.NoTuning, err = NoTuning(p.env)
	if err != nil {
		return err
	}
	p.Job.Log, err = Log(p.env)
	return err
}

// choice returns "" for a variable that is unset or empty.
func choice(env spec.Env, name string, choices ...string) (string, error) {
	value, _ := env.Lookup(name)
	if value != "" && !slices.Contains(choices, value) {
		return "", fmt.Errorf("%s=%s: not one of %s", name, value, strings.Join(choices, ", "))
	}
	return value, nil
}
