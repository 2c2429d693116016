package program

import "github.com/muster/muster/internal/spec"

// A Protocol is how an MPI library talks to its launcher.
type Protocol int

// The protocols.
const (
	PMI Protocol = iota
	PMIx
)

// remedies keep MPI libraries from spinning while they wait, which makes a job crawl when ranks outnumber CPUs.
var remedies = [...]struct {
	protocol    Protocol
	name, value string
}{
	{PMI, "MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1"}, // MPICH 5
	{PMI, "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "16"},
	{PMI, "I_MPI_WAIT_MODE", "1"}, // Intel MPI
	{PMIx, "OMPI_MCA_mpi_yield_when_idle", "1"},
}

// WithoutSpinning returns env with the variables that keep the MPI libraries that speak a protocol from spinning while
// they wait. Spinning makes a job crawl when ranks outnumber CPUs. A value that the user has set stays.
func WithoutSpinning(env spec.Env, protocol Protocol) spec.Env {
	for _, remedy := range remedies {
		if remedy.protocol == protocol {
			env = env.WithSupplied(remedy.name, remedy.value)
		}
	}
	return env
}

// LeftoverFiles returns the patterns of the files in /dev/shm that a killed rank leaves behind, for the MPI libraries that
// speak a protocol. The group is named as that protocol names it: by its key-value space in PMI, and by its namespace in PMIx.
func LeftoverFiles(protocol Protocol, group string) []string {
	if protocol == PMIx {
		return filesOfOpenMPI(group)
	}
	return filesOfMPICH(group)
}
