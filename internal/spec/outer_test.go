package spec_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/spec"
)

func TestWithoutOuterJob(t *testing.T) {
	for _, test := range []struct{ name, env, want string }{
		{"the user's own", "PMI_DEBUG=1 OMPI_MCA_btl=self PMIX_MCA_gds=hash OMPI_MCA_orte_tmpdir_base=/x MPIR_CVAR_CH3_INTERFACE_HOSTNAME=ib0 RANK=1 FI_UNIVERSE_SIZE=9", "all"},
		{"Open MPI 4 alone", "OMPI_MCA_ess=singleton OMPI_MCA_pmix=isolated OMPI_MCA_orte_launch=1 PMIX_MCA_gds=ds21 OMPI_COMMAND=app A=1", "A=1"},
		{"a spawned rank", "OMPI_PARENT_PORT=1:0 PMI_SPAWNED=1", ""},
		{"Hydra", "HYDI_CONTROL_FD=7 MPIR_CVAR_CH3_INTERFACE_HOSTNAME=a MPIR_CVAR_NOLOCAL=1", "MPIR_CVAR_NOLOCAL=1"},
		{"Intel's Hydra", "I_MPI_HYDRA_UUID=1 I_MPI_PIN_INFO=0 I_MPI_INFO_NP=1 I_MPI_HYDRA_TOPOLIB=ipl I_MPI_DEBUG=5", "I_MPI_DEBUG=5"},
		{"a folder of the user's", "OMPI_MCA_btl_sm_backing_directory=/fast", "all"},
		{"a folder of Muster's", "OMPI_MCA_btl_sm_backing_directory=/dev/shm/muster-pmix-12", ""},
	} {
		if test.want == "all" {
			test.want = test.env
		}
		if got := strings.Join(spec.Env(strings.Fields(test.env)).WithoutOuterJob(), " "); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestWhatMusterHasSuppliedIsDroppedUnlessItHasChanged(t *testing.T) {
	rank := spec.Env{"OWN=0", "RANK=3"}.WithSupplied("OWN", "1").WithSupplied("KEPT", "1").WithSupplied("CHANGED", "1").MarkSupplied("RANK")
	if got := strings.Join(rank.With("CHANGED", "2").WithoutOuterJob(), " "); got != "OWN=0 CHANGED=2" {
		t.Errorf("got %q", got)
	}
}
