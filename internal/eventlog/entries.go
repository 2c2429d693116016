// Package eventlog has the lines of -events as plain values. A job makes them, and package status writes and sums them.
// The package does no I/O and imports nothing, so any layer may use it.
package eventlog

// An Entry is a line of -events, without its version, time and name. Users rely on its fields: see docs/formats.md.
type Entry interface{ Name() string }

// JobStart is the first entry.
type JobStart struct {
	PID      int        `json:"pid"`
	Size     int        `json:"size"`
	Commands [][]string `json:"commands"`
}

// RankStart says that a rank's process exists.
type RankStart struct {
	Rank     int    `json:"rank"`
	Group    int    `json:"group"`
	Host     string `json:"host"`
	PID      int    `json:"pid"`
	Restarts int    `json:"restarts"`
}

// RankExit says that a rank's process has ended.
type RankExit struct {
	RankStart
	Status      int     `json:"status"`
	Signal      string  `json:"signal,omitempty"`
	WallSeconds float64 `json:"wall_seconds"`
	CPUSeconds  float64 `json:"cpu_seconds"`
	PeakMemory  int64   `json:"peak_memory_bytes"`
}

// Spawned says that a rank has spawned a group of ranks.
type Spawned struct {
	Group       int `json:"group"`
	Size        int `json:"size"`
	ParentRank  int `json:"parent_rank"`
	ParentGroup int `json:"parent_group"`
}

// BarrierPassed says that all members have arrived at a barrier.
type BarrierPassed struct {
	Group   int    `json:"group"`
	Barrier string `json:"barrier,omitempty"`
}

// Checkpoint says that the ranks have been asked to save their state.
type Checkpoint struct {
	Signal string `json:"signal"`
}

// CheckpointSaved says that the job has a whole checkpoint of a rank of package comm.
type CheckpointSaved struct {
	Rank  int   `json:"rank"`
	Group int   `json:"group"`
	Bytes int64 `json:"bytes"`
}

// CaughtUp says that a new process of such a rank has done again all that the other ranks know of.
type CaughtUp struct {
	Rank  int `json:"rank"`
	Group int `json:"group"`
}

// HostLost says that a host could not be started, or has gone.
type HostLost struct {
	Host  string `json:"host"`
	Cause string `json:"cause"`
}

// Restart says that the job, or one rank, will start again.
type Restart struct {
	Count int    `json:"count"`
	Rank  *int   `json:"rank,omitempty"`
	Group *int   `json:"group,omitempty"`
	Cause string `json:"cause"`
}

// JobEnd is the last entry.
type JobEnd struct {
	Status int    `json:"status"`
	Cause  string `json:"cause,omitempty"`
}

// Name is part of [Entry].
func (JobStart) Name() string { return "job_start" }

// Name is part of [Entry].
func (RankStart) Name() string { return "rank_start" }

// Name is part of [Entry].
func (RankExit) Name() string { return "rank_exit" }

// Name is part of [Entry].
func (Spawned) Name() string { return "spawn" }

// Name is part of [Entry].
func (BarrierPassed) Name() string { return "barrier" }

// Name is part of [Entry].
func (Checkpoint) Name() string { return "checkpoint" }

// Name is part of [Entry].
func (CheckpointSaved) Name() string { return "checkpoint_saved" }

// Name is part of [Entry].
func (CaughtUp) Name() string { return "caught_up" }

// Name is part of [Entry].
func (HostLost) Name() string { return "host_lost" }

// Name is part of [Entry].
func (Restart) Name() string { return "restart" }

// Name is part of [Entry].
func (JobEnd) Name() string { return "job_end" }
