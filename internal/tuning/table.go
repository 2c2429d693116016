package tuning

// A hostKind says where a setting helps.
type hostKind int

const (
	crowded hostKind = iota // Ranks outnumber CPUs.
	plain                   // See [IsPlain].
)

// A library is one that reads a setting.
type library int

const (
	mpich library = iota
	intelMPI
	openMPI
	ucx // MPICH, MVAPICH and Open MPI may be built on it.
)

// A row is one setting.
type row struct {
	host        hostKind
	library     library
	name, value string
	reason      string
	// yieldsTo has the names of the variables, beside its own, that show a choice with which the setting might interfere.
	// One that ends in * stands for all that start so. A key in one of the library's files counts as its variable.
	yieldsTo string
}

// libfabricChoices can have libfabric serve Open MPI with no fabric.
const libfabricChoices = "FI_PROVIDER PSM* OMPI_MCA_common_ofi_* OMPI_MCA_mtl_ofi_* OMPI_MCA_btl_ofi_* "

// table has every setting. docs/tuning.md has the same rows. None chooses Open MPI's pml, on which all ranks must agree.
var table = [...]row{
	{
		host: crowded, library: mpich, name: "MPIR_CVAR_CH4_PROGRESS_THROTTLE", value: "1",
		reason: "MPICH 5 sleeps while it waits, and leaves the CPU to another rank",
	},
	{
		host: crowded, library: mpich, name: "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", value: "16",
		reason: "MPICH 5 begins that sleep early",
	},
	{
		host: crowded, library: intelMPI, name: "I_MPI_WAIT_MODE", value: "1",
		reason: "Intel MPI does not spin while it waits",
	},
	{
		host: crowded, library: openMPI, name: "OMPI_MCA_mpi_yield_when_idle", value: "1",
		reason: "Open MPI yields the CPU while it waits",
	},
	{
		host: plain, library: ucx, name: "UCX_MEM_EVENTS", value: "no",
		reason:   "UCX does not patch mmap and its kin for the sake of memory that no device will register",
		yieldsTo: "UCX_MEM_* UCX_RCACHE_ENABLE",
	},
	{
		host: plain, library: openMPI, name: "OMPI_MCA_btl", value: "^ofi,uct",
		reason:   "Open MPI does not open two transports for fabrics, one of which sleeps for a second as it closes",
		yieldsTo: libfabricChoices + "OMPI_MCA_btl_uct_*",
	},
	{
		host: plain, library: openMPI, name: "OMPI_MCA_mtl", value: "^ofi,psm,psm2",
		reason:   "Open MPI does not have libfabric and PSM search for adapters",
		yieldsTo: libfabricChoices + "OMPI_MCA_pml OMPI_MCA_pml_cm_* OMPI_MCA_mtl_*",
	},
}
