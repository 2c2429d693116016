package spec

import "math"

const (
	// Unlimited is the value of a limit that sets no bound.
	Unlimited = math.MaxUint64
	// UnknownLimit is the value of one that could not be read.
	UnknownLimit = Unlimited - 1
)

// Limits are the umask and the soft limits of mpiexec's caller that ranks get on other hosts too. Its other limits, such
// as those on CPU time and memory, are often meant for a login host alone.
type Limits struct {
	Umask     int
	Stack     uint64 // Stack is in bytes.
	CoreFile  uint64 // CoreFile is in bytes.
	OpenFiles uint64
}
