package msg

import (
	"strconv"
	"strings"
)

// Namespace names a group for PMIx.
func Namespace(ofJob string, index int) string {
	return ofJob + "@" + strconv.Itoa(firstGroupNumber(ofJob)+index)
}

// ParseNamespace undoes [Namespace].
func ParseNamespace(namespace string) (ofJob string, index int) {
	ofJob, digits, _ := strings.Cut(namespace, "@")
	number, _ := strconv.Atoi(digits) // another kind of name gets a negative index
	return ofJob, number - firstGroupNumber(ofJob)
}

// firstGroupNumber differs from job to job, because Open MPI 5 names its files in /dev/shm after that number and only 16
// bits of the rest. With 1 for every job, one pair of jobs in 65,536 would share their memory.
func firstGroupNumber(ofJob string) int {
	const numbers = 1 << 14 // of Open MPI's 16 bits, which leaves most for spawns
	var sum uint32
	for _, b := range []byte(ofJob) {
		sum = sum*31 + uint32(b)
	}
	return 1 + int(sum%numbers)
}

// These pass between a node and its PMIx helper, beside the reports and orders that the node hands on.

// Register makes a group known to the helper, which answers with [Registered] if it serves any of its ranks.
type Register struct {
	Group
	Namespace string
	Size      int
	Universe  int
	Map       string  // see [Launch]
	HostNames string  // likewise
	Ranks     []int   // that this helper serves
	CPUs      [][]int // for each of Ranks, those that it is bound to, if it is
	Apps      []RegisteredApp
	Spawner   *Proc
	Crowded   bool
	ByNode    bool
}

// A RegisteredApp is one program of a [Register].
type RegisteredApp struct {
	Size    int
	Dir     string
	Command string // its words, with spaces between
}

// Sync is sent by the helper, and sent back by its node once that has had all that came before it.
type Sync struct{}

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

// Introduce tells a node of a group that has no rank on it, since its own ranks may connect to that group.
type Introduce struct {
	Launch
}

// Meet says that a node's members of some parties all wait for the others. Unlike a [Fence], it may span groups.
// The job ends it with an [Answer] that has a number of its own as its key, and all nodes' blobs as its value.
type Meet struct {
	Job     JobID
	ID      uint64
	Name    string // the same on all nodes
	Parties []Party
	Blob    []byte
}

// A Party is some ranks of one group.
type Party struct {
	Index   int
	Members []int // ascending; nil for all
}

// Fetch asks for what a rank has put. The job passes it on to that rank's node, which answers with [Fetched].
type Fetch struct {
	Proc
	ID  uint64
	For int // the node that asks; the job fills it in
}

// Fetched becomes an [Answer].
type Fetched struct {
	Fetch
	Data    []byte
	Failure string
}

func (WantHelper) isReport() {}
func (Meet) isReport()       {}
func (Fetch) isReport()      {}
func (Fetched) isReport()    {}
func (Helper) isOrder()      {}
func (Introduce) isOrder()   {}
func (Fetch) isOrder()       {}
