package program_test

import (
	"testing"

	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

func TestSharedMemoryIsNamedAsMPICH5DoesIt(t *testing.T) {
	// MPICH 5.0.2 made mpich_shm_3233234d_0 when it was given this name.
	if got, want := program.LeftoverFiles(program.PMI, "muster_28527_73aa5cd00413b225_0")[0], "/dev/shm/mpich_???_3233234d_*"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachProtocolHasItsOwnSettingsAgainstSpinning(t *testing.T) {
	own := spec.Env{"I_MPI_WAIT_MODE=0"}
	for _, test := range []struct {
		protocol   program.Protocol
		name, want string
	}{
		{program.PMI, "MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1"},
		{program.PMI, "I_MPI_WAIT_MODE", "0"},
		{program.PMI, "OMPI_MCA_mpi_yield_when_idle", ""},
		{program.PMIx, "OMPI_MCA_mpi_yield_when_idle", "1"},
		{program.PMIx, "MPIR_CVAR_CH4_PROGRESS_THROTTLE", ""},
	} {
		if got, _ := program.WithoutSpinning(own, test.protocol).Lookup(test.name); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
