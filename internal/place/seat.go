package place

// A Seat is what one rank gets of its host.
type Seat struct {
	CPUs []int    // ascending; nil leaves it unbound
	Env  []string // NAME=value, over what its app has; all ranks of an app on a node get the same names
}
