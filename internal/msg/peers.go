package msg

// Open MPI's ranks connect to those of another job through their launchers. Such jobs are peers. Each goes by its PMIx
// namespace, and they write each other letters, which their name server carries.

// A Meeting is the part of a [Barrier] that reaches into other jobs.
type Meeting struct {
	Name      string   // the same in each of the jobs
	Peers     []string // the other jobs
	IsConnect bool     // Open MPI's only other meeting is its disconnect.
}

// A Letter goes from one job to another. At most one of the fields after To is set. With no To, it only tells the name
// server what the job is called.
type Letter struct {
	From, To string

	Arrival *Arrival
	Fetch   *Fetch
	Fetched *Fetched
	Failed  *Failed
	IsDone  bool // All ranks of the sender have ended, and it has told of each that has failed.
	IsGone  bool // The name server writes this in the name of a job that it no longer has.
}

// An Arrival says that all of a job's members of a [Meeting] are in it.
type Arrival struct {
	Meeting string
	Blobs   []byte
	Groups  []PeerGroup // that take part
}

// A PeerGroup is what a node must know of another job's group before its ranks can connect to it.
type PeerGroup struct {
	Job       string
	Group     int
	Size      int
	Map       string // see [Launch]
	HostNames string
}

// ForgetPeer takes back each [PeerGroup] of a job that is gone.
type ForgetPeer struct {
	Job string
}

// Failed has a node tell its ranks, by PMIx, that some ranks of a group are dead.
type Failed struct {
	Job   string // empty for the node's own
	Group int
	Ranks []int
}

func (PeerGroup) isOrder()  {}
func (ForgetPeer) isOrder() {}
func (Failed) isOrder()     {}
