package pmix

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

// ServerName is the helper's own namespace, which is no secret.
const ServerName = "muster"

// A Site is what the ranks of a node are told of their server.
type Site struct {
	Address netip.AddrPort
	Host    string

	// BackingFolder is for the shared memory of a node that has the same /dev/shm and host name as another, since Open MPI
	// names its files there after the host. It is empty for any other node.
	BackingFolder string
}

// An Offer is what the ranks of one program on one node are told. Its variables are written by hand, since the server that
// would give them starts later.
type Offer struct {
	Site
	Launch msg.Launch
	App    spec.App // one of the launch's, with the absolute name of its folder
	Need   program.Need

	FaultTolerant bool

	// ForScripts adds OMPI_COMM_WORLD_*, which users' scripts read and Open MPI does not. PETSc's configure takes them for a
	// sign of Open MPI's launcher, so they are only for programs that are seen to need it, or perhaps to.
	ForScripts bool
	Universe   int // for OMPI_UNIVERSE_SIZE, which is of the same kind; 0 leaves it out
}

// Namespace returns that of the ranks' group.
func (o Offer) Namespace() string { return Namespace(o.Launch.Namespace, o.Launch.Group) }

// GroupEnv adds what the ranks have in common.
func (o Offer) GroupEnv(env spec.Env) spec.Env {
	env = env.WithAll(o.serverVariables(), o.jobVariables(), o.scriptVariables())

	protocol := "1" // MPICH 5 aborts at the sight of both protocols, unless it is told which to speak
	if o.Need == program.OnLibpmix {
		protocol = "x"
	}
	env = env.WithSupplied("MPIR_CVAR_PMI_VERSION", protocol)
	// Each of these components of Open MPI 4 has a rank run alone, unless it finds the launcher that it knows.
	env = env.WithDefault("OMPI_MCA_schizo", "^orte,slurm,alps,flux,jsm,moab")
	env = env.WithDefault("OMPI_MCA_orte_precondition_transports", transportKey(o.Launch.Namespace))
	if o.BackingFolder != "" {
		for _, component := range []string{"btl_sm", "btl_vader", "osc_sm", "osc_rdma"} {
			env = env.WithDefault("OMPI_MCA_"+component+"_backing_directory", o.BackingFolder)
		}
	}
	if o.FaultTolerant { // This component, for collectives across hosts, crashes if a rank dies during its first call.
		env = env.WithDefault("OMPI_MCA_coll_han_priority", "0")
	}
	return env
}

func (o Offer) serverVariables() spec.Env {
	env := spec.Env{
		"PMIX_NAMESPACE=" + o.Namespace(),
		"PMIX_HOSTNAME=" + o.Host,
		"PMIX_VERSION=4.1.0", // as the URIs say; without it Open MPI 4 finds no data of another group
		"PMIX_SECURITY_MODE=native",
		"PMIX_GDS_MODULE=hash", // the only store that is quiet with every client
		"PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
	}
	for _, version := range []string{"41", "4", "3", "21", "2"} {
		env = append(env, "PMIX_SERVER_URI"+version+"="+ServerName+".0;tcp4://"+o.Address.String())
	}
	return env
}

// jobVariables are those from which Open MPI fills MPI_INFO_ENV.
func (o Offer) jobVariables() spec.Env {
	var sizes []int
	for _, app := range o.Launch.Apps {
		sizes = append(sizes, app.Ranks)
	}
	firstRanks, counts := ProgramLists(sizes)
	env := spec.Env{
		"OMPI_COMMAND=" + filepath.Base(o.App.Args[0]),
		"OMPI_MCA_initial_wdir=" + o.App.Dir,
		"OMPI_NUM_APP_CTX=" + strconv.Itoa(len(o.Launch.Apps)),
		"OMPI_FIRST_RANKS=" + firstRanks,
		"OMPI_APP_CTX_NUM_PROCS=" + counts,
	}
	if len(o.App.Args) > 1 {
		env = append(env, "OMPI_ARGV="+InfoText(o.App.Args[1:]))
	}
	return env
}

func (o Offer) scriptVariables() (env spec.Env) {
	if o.ForScripts {
		env = append(env, "OMPI_COMM_WORLD_SIZE="+strconv.Itoa(o.Launch.Size), "OMPI_COMM_WORLD_LOCAL_SIZE="+strconv.Itoa(len(o.Launch.Ranks)))
	}
	if o.Universe > 0 {
		env = append(env, "OMPI_UNIVERSE_SIZE="+strconv.Itoa(o.Universe))
	}
	return env
}

// RankEnv returns the own variables of the rank that has that place among the launch's.
func (o Offer) RankEnv(local int) spec.Env {
	rank := strconv.Itoa(o.Launch.Ranks[local])
	if !o.ForScripts {
		return spec.Env{"PMIX_RANK=" + rank}
	}
	return spec.Env{
		"PMIX_RANK=" + rank,
		"OMPI_COMM_WORLD_RANK=" + rank,
		"OMPI_COMM_WORLD_LOCAL_RANK=" + strconv.Itoa(local),
		"OMPI_COMM_WORLD_NODE_RANK=" + strconv.Itoa(o.Launch.Turns[local]),
	}
}

// ProgramLists returns the first rank and the size of each program of a group, as MPI_INFO_ENV has them.
func ProgramLists(sizes []int) (firstRanks, counts string) {
	var firsts, numbers []string
	first := 0
	for _, size := range sizes {
		firsts, numbers = append(firsts, strconv.Itoa(first)), append(numbers, strconv.Itoa(size))
		first += size
	}
	return InfoText(firsts), InfoText(numbers)
}

// InfoText joins words for MPI_INFO_ENV. It cuts them short, far past what MPI_Info_get returns, so that a command line
// that fits the kernel's limit does not fail for its copy in the environment.
func InfoText(words []string) string {
	const longest = 4 << 10
	text := strings.Join(words, " ")
	return text[:min(len(text), longest)]
}

// transportKey is what Omni-Path's library needs to be the same for all the groups of a job, and for no other job.
func transportKey(ofJob string) string {
	key := sha256.Sum256([]byte("transport key of " + ofJob))
	return fmt.Sprintf("%x-%x", key[:8], key[8:16])
}
