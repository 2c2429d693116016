package msg

// A JoinRequest is what a node that dials its job asks for.
type JoinRequest struct {
	Size   int
	First  int // its first rank, or AnyRank
	Count  int // of ranks
	Host   string
	Domain string // the same for exactly those nodes whose ranks can share memory
}

// AnyRank asks for the lowest ranks that are free.
const AnyRank = -1

// JobStatus is what a job is doing.
type JobStatus struct {
	Name     string          `json:"name"`
	Size     int             `json:"size"`
	Ranks    []RankStatus    `json:"ranks"`   // that have come
	Missing  []int           `json:"missing"` // ranks that have not
	Barriers []BarrierStatus `json:"barriers"`
}

// RankStatus is part of a [JobStatus].
type RankStatus struct {
	Rank  int    `json:"rank"`
	Host  string `json:"host"`
	PID   int    `json:"pid"`
	State string `json:"state"` // starting, running, barrier, finalized or exited
}

// BarrierStatus is part of a [JobStatus]. A node's ranks count as waiting once they all do.
type BarrierStatus struct {
	Name    string `json:"name"` // empty for the plain one
	Waiting []int  `json:"waiting"`
	Awaited []int  `json:"awaited"`
}
