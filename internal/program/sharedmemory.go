package program

import (
	"fmt"
	"hash/fnv"
	"os"
	"strconv"
	"strings"
)

// filesOfMPICH returns the pattern of the files in which MPICH 5 shares memory among the ranks of a group. It removes
// them only in MPI_Finalize, and names them after the FNV-1a hash of the group's space.
func filesOfMPICH(space string) []string {
	hash := fnv.New32a()
	hash.Write([]byte(space))
	return []string{fmt.Sprintf("/dev/shm/mpich_???_%x_*", hash.Sum32())} // The ??? is shm or vci, and the * the node's number.
}

// filesOfOpenMPI returns the patterns of the files in which Open MPI shares memory among the ranks of a group, and that a
// killed rank leaves behind. They could be sent to a folder of the job's own, but a rank in a container, or under a further
// launcher, would not find that folder.
func filesOfOpenMPI(namespace string) []string {
	version4, version5 := jobIDs(namespace)
	return []string{
		fmt.Sprintf("/dev/shm/vader_segment.*.%d.%x.*", os.Geteuid(), version4),
		fmt.Sprintf("/dev/shm/sm_segment.*.%d.%x.*", os.Geteuid(), version5),
		fmt.Sprintf("/dev/shm/osc_*.%x.*", version4),
		fmt.Sprintf("/dev/shm/osc_*.%x.*", version5),
	}
}

// jobIDs returns the numbers that Open MPI 4 and 5 make of a namespace.
func jobIDs(namespace string) (version4, version5 uint32) {
	ofJob, digits, _ := strings.Cut(namespace, "@")
	number, _ := strconv.ParseUint(digits, 10, 32) // Anything else is 0, as it is to strtoul.
	family := oneAtATime(ofJob)
	return oneAtATime(namespace) &^ 0x8000, (family>>16^family)<<16 | uint32(number)&0xffff
}

// oneAtATime is Bob Jenkins's hash of that name.
func oneAtATime(text string) (hash uint32) {
	for _, b := range []byte(text) {
		hash += uint32(b)
		hash += hash << 10
		hash ^= hash >> 6
	}
	hash += hash << 3
	hash ^= hash >> 11
	return hash + hash<<15
}
