package resident

import "github.com/muster/muster/internal/job"

// ServerStatus is what a resident server holds, and who waits there. Its JSON is that of pmiserv status -json.
type ServerStatus struct {
	Connections int                  `json:"connections"` // Connections includes the one that asks.
	Bytes       int                  `json:"bytes"`
	Jobs        []JobStatus          `json:"jobs"`
	Spaces      []SpaceStatus        `json:"spaces"`
	Barriers    []NamedBarrierStatus `json:"barriers"`
	Gets        []GetStatus          `json:"gets"`
	Names       []string             `json:"names"`
}

// SpaceStatus is part of a [ServerStatus].
type SpaceStatus struct {
	Name string `json:"name"`
	Keys int    `json:"keys"`
}

// NamedBarrierStatus is part of a [ServerStatus].
type NamedBarrierStatus struct {
	Name    string   `json:"name"`
	Count   int      `json:"count"`
	Waiting []string `json:"waiting"` // the clients' addresses
}

// GetStatus is part of a [ServerStatus]: a key that is waited for.
type GetStatus struct {
	Space   string   `json:"space"`
	Key     string   `json:"key"`
	Waiting []string `json:"waiting"` // the clients' addresses
}

// JobStatus is part of a [ServerStatus]: what a job is doing.
type JobStatus struct {
	Name     string          `json:"name"`
	Size     int             `json:"size"`
	Ranks    []RankStatus    `json:"ranks"`   // Ranks are those that have come.
	Missing  []int           `json:"missing"` // Missing are those that have not.
	Barriers []BarrierStatus `json:"barriers"`
}

// RankStatus is part of a [JobStatus].
type RankStatus struct {
	Rank  int    `json:"rank"`
	Host  string `json:"host"`
	PID   int    `json:"pid"`
	State string `json:"state"` // starting, running, barrier, finalized or exited
}

// BarrierStatus is part of a [JobStatus].
type BarrierStatus struct {
	Name    string `json:"name"` // empty for the plain one
	Waiting []int  `json:"waiting"`
	Awaited []int  `json:"awaited"`
}

// newJobStatus makes no list nil, since that would be null in JSON.
func newJobStatus(name string, size int, overview job.Overview) JobStatus {
	status := JobStatus{Name: name, Size: size, Ranks: []RankStatus{}, Missing: append([]int{}, overview.Missing...), Barriers: []BarrierStatus{}}
	for _, r := range overview.Ranks {
		status.Ranks = append(status.Ranks, RankStatus{Rank: r.Rank, Host: r.Host, PID: r.PID, State: r.State})
	}
	for _, b := range overview.Barriers {
		status.Barriers = append(status.Barriers, BarrierStatus{Name: b.Name, Waiting: b.Waiting, Awaited: b.Awaited})
	}
	return status
}
