package cmdline

import (
	"fmt"
	"slices"
	"strings"
)

func (p *parser) readEnvironment() error {
	crowded, err := p.choice("MUSTER_CROWDED", "0", "1")
	if err != nil {
		return err
	} else if crowded != "" {
		p.Job.Node.Crowded = new(crowded == "1")
	}
	if p.Job.Log.Level, err = p.choice("MUSTER_LOG", "debug", "trace"); err != nil {
		return err
	}
	format, err := p.choice("MUSTER_LOG_FORMAT", "text", "json")
	p.Job.Log.JSON = format == "json"
	return err
}

// choice returns "" for a variable that is unset or empty.
func (p *parser) choice(name string, choices ...string) (string, error) {
	value, _ := p.env.Lookup(name)
	if value != "" && !slices.Contains(choices, value) {
		return "", fmt.Errorf("%s=%s: not one of %s", name, value, strings.Join(choices, ", "))
	}
	return value, nil
}

// isOuterJobVariable reports whether a variable describes a job that mpiexec is itself a rank of.
func isOuterJobVariable(name string) bool {
	switch {
	case name == "PMI_DEBUG", strings.HasPrefix(name, "PMIX_MCA_"):
		return false
	case name == "PRTE_LAUNCHED", name == "HYDI_CONTROL_FD":
		return true
	}
	return strings.HasPrefix(name, "PMI_") || strings.HasPrefix(name, "PMIX_") || strings.HasPrefix(name, "OMPI_COMM_WORLD_")
}
