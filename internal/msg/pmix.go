package msg

// These pass between a node and its PMIx helper, beside the reports and orders that the node hands on.

// Register makes a group known to the helper, which answers with [Registered].
type Register struct {
	Group
	Namespace string
	Size      int
	Universe  int
	Map       string // see [Launch]
	Ranks     []int  // that this helper serves
	AppSizes  []int
	Spawner   *Proc
	Crowded   bool
}

// Registered says that the group's ranks may connect.
type Registered struct {
	Port int // of libpmix, on loopback
}

// FirstHelperID keeps the IDs of a helper's requests apart from those of the node's own server.
const FirstHelperID = 1 << 62

// HelperBarrier starts the name of each of a helper's barriers, as no PMI client's can.
const HelperBarrier = "pmix "

// WantHelper asks mpiexec for its helper, for a host that has none. The answer is [Helper].
type WantHelper struct {
	Job JobID
}

// Helper is the program itself.
type Helper struct {
	Job     JobID
	Program []byte // empty if mpiexec has none either
}

func (WantHelper) isReport() {}
func (Helper) isOrder()      {}
