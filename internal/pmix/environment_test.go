package pmix_test

import (
	"testing"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/spec"
)

func TestGroupEnv(t *testing.T) {
	site := pmix.Site{Address: "127.0.0.1:9", Host: "a", Folder: "/private"}
	launch := msg.Launch{Namespace: "secret@1", Size: 5, Ranks: []int{1, 3}}
	for _, test := range []struct {
		env        spec.Env
		need       pmix.Need
		crowded    bool
		name, want string
	}{
		{name: "PMIX_SERVER_URI41", want: "muster.0;tcp4://127.0.0.1:9"},
		{name: "OMPI_COMM_WORLD_SIZE", want: "5"},
		{name: "OMPI_COMM_WORLD_LOCAL_SIZE", want: "2"},
		{name: "PMIX_NAMESPACE", env: spec.Env{"PMIX_NAMESPACE=outer"}, want: "secret@1"},
		{name: "MPIR_CVAR_PMI_VERSION", need: pmix.Perhaps, want: "1"},
		{name: "MPIR_CVAR_PMI_VERSION", need: pmix.OnLibpmix, want: "x"},
		{name: "MPIR_CVAR_PMI_VERSION", env: spec.Env{"MPIR_CVAR_PMI_VERSION=2"}, want: "2"},
		{name: "OMPI_MCA_btl_sm_backing_directory", want: "/private"},
		{name: "OMPI_MCA_mpi_yield_when_idle", want: ""},
		{name: "OMPI_MCA_mpi_yield_when_idle", crowded: true, want: "1"},
		{name: "OMPI_MCA_mpi_yield_when_idle", crowded: true, env: spec.Env{"OMPI_MCA_mpi_yield_when_idle=0"}, want: "0"},
	} {
		if got, _ := pmix.GroupEnv(test.env, site, launch, test.need, test.crowded).Lookup(test.name); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
