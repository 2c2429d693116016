package pmix

import (
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// ServerName is the helper's own namespace, which is no secret.
const ServerName = "muster"

// A Site is what the ranks of a node are told of their server.
type Site struct {
	Address, Host, Folder string
}

// GroupEnv adds what a group's ranks have in common. It is written by hand, since the server that would give it starts later.
func GroupEnv(env spec.Env, site Site, launch msg.Launch, need Need, crowded bool) spec.Env {
	uri := ServerName + ".0;tcp4://" + site.Address
	for _, version := range []string{"41", "4", "3", "21", "2"} {
		env = env.With("PMIX_SERVER_URI"+version, uri)
	}
	for _, variable := range [][2]string{
		{"PMIX_NAMESPACE", launch.Namespace},
		{"PMIX_HOSTNAME", site.Host},
		{"PMIX_VERSION", "4.1.0"}, // as the URIs say; without it Open MPI 4 finds no data of another group
		{"PMIX_SECURITY_MODE", "native"},
		{"PMIX_GDS_MODULE", "hash"}, // the only store that is quiet with every client
		{"PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC"},
		{"OMPI_COMM_WORLD_SIZE", strconv.Itoa(launch.Size)},
		{"OMPI_COMM_WORLD_LOCAL_SIZE", strconv.Itoa(len(launch.Ranks))},
	} {
		env = env.With(variable[0], variable[1])
	}
	if need == OnLibpmix { // MPICH 5 aborts at the sight of both protocols, unless it is told which to speak
		env = env.WithDefault("MPIR_CVAR_PMI_VERSION", "x")
	}
	env = env.WithDefault("MPIR_CVAR_PMI_VERSION", "1")
	env = env.WithDefault("OMPI_MCA_schizo", "^orte") // or Open MPI 4 ignores the server, and runs each rank alone
	for _, component := range []string{"btl_sm", "btl_vader", "osc_sm", "osc_rdma"} {
		env = env.WithDefault("OMPI_MCA_"+component+"_backing_directory", site.Folder)
	}
	if crowded {
		env = env.WithDefault("OMPI_MCA_mpi_yield_when_idle", "1")
	}
	return env
}

// RankEnv returns a rank's own variables. Open MPI needs only the first; users' scripts read the rest.
func RankEnv(rank, local int) spec.Env {
	return spec.Env{
		"PMIX_RANK=" + strconv.Itoa(rank),
		"OMPI_COMM_WORLD_RANK=" + strconv.Itoa(rank),
		"OMPI_COMM_WORLD_LOCAL_RANK=" + strconv.Itoa(local),
	}
}
