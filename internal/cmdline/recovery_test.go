package cmdline

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/spec"
)

func TestFaultToleranceNeedsTheLibraryAndTheLauncher(t *testing.T) {
	for _, c := range []struct {
		words, variable string
		want            bool
	}{
		{"--with-ft ulfm", "", true},
		{"--with-ft=mpi", "0", true},
		{"--with-ft no", "", false},
		{"--with-ft ulfm -fail-fast", "", false},
		{"-disable-auto-cleanup --mca mpi_ft_enable true", "", true},
		{"-disable-auto-cleanup", "1", true},
		{"-disable-auto-cleanup", "false", false},
		{"-disable-auto-cleanup", "", false},
		{"-n 1", "1", false},
	} {
		command, err := Parse(strings.Fields(c.words+" app"), spec.Env{faultToleranceVariable + "=" + c.variable})
		if err != nil || command.Job.Node.FaultTolerant != c.want {
			t.Errorf("%+v: got %v, %v", c, command.Job.Node.FaultTolerant, err)
		}
	}
	if _, err := Parse([]string{"--with-ft", "cr", "app"}, nil); err == nil {
		t.Error("--with-ft cr is taken")
	}
}
