package program_test

import (
	"testing"

	"github.com/muster/muster/internal/program"
)

func TestSharedMemoryIsNamedAsMPICH5DoesIt(t *testing.T) {
	// MPICH 5.0.2 made mpich_shm_3233234d_0 when it was given this name.
	if got, want := program.LeftoverFiles(program.PMI, "muster_28527_73aa5cd00413b225_0")[0], "/dev/shm/mpich_???_3233234d_*"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
