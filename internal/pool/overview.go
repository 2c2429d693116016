package pool

import (
	"maps"
	"slices"
	"time"
)

// An Overview is a pool's answer to -status.
type Overview struct {
	Hosts []HostOverview `json:"hosts"`
	Jobs  []JobOverview  `json:"jobs"` // in order of arrival
}

// A HostOverview is one host of a pool.
type HostOverview struct {
	Name      string `json:"name"`
	State     string `json:"state"` // starting, up or lost
	Slots     int    `json:"slots"`
	FreeSlots int    `json:"free_slots"`
	GPUs      int    `json:"gpus"`
	FreeGPUs  int    `json:"free_gpus"`
}

// A JobOverview is one job of a pool.
type JobOverview struct {
	PID     int      `json:"pid,omitempty"` // is 0 for one that was started on another host
	State   string   `json:"state"`         // running or waiting
	Seconds float64  `json:"seconds"`       // in that state
	Wants   string   `json:"wants"`
	Hosts   []string `json:"hosts,omitempty"`
	Command []string `json:"command"`
}

// Overview returns the present state.
func (s *Server) Overview() *Overview {
	o := &Overview{Jobs: []JobOverview{}}
	for _, h := range s.hosts.all {
		row := HostOverview{Name: h.Name, State: "starting", Slots: h.Slots, GPUs: h.survey.GPUs}
		if s.ledger != nil {
			row.State = "up"
			row.FreeSlots, row.FreeGPUs = s.ledger.Free(h.number)
		}
		if s.ledger != nil && s.ledger.IsLost(h.number) {
			row.State = "lost"
		}
		o.Hosts = append(o.Hosts, row)
	}
	for _, id := range slices.Sorted(maps.Keys(s.byLease)) {
		m := s.byLease[id]
		row := JobOverview{PID: m.pid, State: "waiting", Seconds: time.Since(m.since).Seconds(), Wants: m.ask.Request.Wants(), Command: m.ask.Command}
		if m.stage == running {
			row.State = "running"
		}
		for _, number := range slices.Sorted(maps.Keys(m.holdings)) {
			row.Hosts = append(row.Hosts, s.hosts.all[number].Name)
		}
		o.Jobs = append(o.Jobs, row)
	}
	return o
}
