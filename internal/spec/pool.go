package spec

// PoolVariable tells each mpiexec below a pool how to reach it. A rank's value also names the lease of its job.
const PoolVariable = "MUSTER_POOL"

// A Pool is what a job learns of its pool before it reads its own hosts.
type Pool struct {
	Hosts   []Host  // Hosts has each once, with all its slots.
	Cluster Cluster // Cluster says which of them is the job's own.
}

// An OpenPart is the ranks of some programs that name no hosts, and leave the choice to their pool.
type OpenPart struct {
	Apps    []int // Apps are indexes of [Job.Apps].
	PerHost int   // PerHost is 0 for as few hosts as will do.
}

// A Lease is what a pool has given some ranks on one host.
type Lease struct {
	Slots []int // Slots are numbers from 0, ascending.
	GPUs  []int // GPUs are places in the list of the visible ones.

	HostSlots int   // HostSlots is how many the host has in all.
	HostCPUs  []int // HostCPUs are those that its slots divide among them.
}
