package pmix

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// Namespace names a group for PMIx, given the namespace of its job.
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

// FenceKind is the kind of barrier that PMIx_Fence makes.
const FenceKind = "fence"

// BarrierName is how the job knows a barrier of PMIx, whether it hears of it from a helper or from a relay.
func BarrierName(kind string, parties []msg.Party) string {
	var name strings.Builder
	name.WriteString("pmix " + kind)
	for _, party := range parties {
		fmt.Fprintf(&name, " %d:%s", party.Group, spec.Ranges(party.Members))
	}
	return name.String()
}
