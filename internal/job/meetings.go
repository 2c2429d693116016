package job

import (
	"slices"
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// This is what PMIx needs for groups to connect across nodes. PMI's clients do that among themselves.

const memberEnded = "a member has ended"

// meetings are those that some node waits in, oldest first. The zero value is none.
type meetings struct {
	open  []*meeting
	ended int
}

type meeting struct {
	name    string
	parties []msg.Party
	awaited map[int]bool   // by node
	arrived map[int]uint64 // the ID of each node's report
	blobs   []byte
}

// introduceGroups has every node that has a rank know every group.
func (j *Job) introduceGroups() {
	nodes := map[int]bool{}
	for _, g := range j.groups {
		for _, s := range g.shares {
			nodes[s.node] = true
		}
	}
	for _, g := range j.groups {
		if g.introduced == nil {
			g.introduced = map[int]bool{}
		}
		for node := range nodes {
			if g.shareOn[node] == nil && !g.introduced[node] {
				g.introduced[node] = true
				j.order(node, msg.Introduce{Launch: g.launch})
			}
		}
	}
}

func (j *Job) meet(node int, report msg.Meet) {
	at := slices.IndexFunc(j.meetings.open, func(m *meeting) bool { return m.name == report.Name && m.awaited[node] })
	if at < 0 {
		awaited, allLive := j.nodesOf(report.Parties)
		if !allLive || !awaited[node] {
			j.order(node, msg.Answer{ID: report.ID, Failure: memberEnded})
			return
		}
		at = len(j.meetings.open)
		j.meetings.open = append(j.meetings.open, &meeting{name: report.Name, parties: report.Parties, awaited: awaited, arrived: map[int]uint64{}})
	}
	m := j.meetings.open[at]
	m.arrived[node], m.blobs = report.ID, append(m.blobs, report.Blob...)
	if delete(m.awaited, node); len(m.awaited) == 0 {
		j.endMeeting(m, "")
	}
}

func (j *Job) nodesOf(parties []msg.Party) (nodes map[int]bool, allLive bool) {
	nodes = map[int]bool{}
	for _, party := range parties {
		g := j.groups[party.Index]
		if g == nil || (party.Members == nil && g.live < len(g.ranks)) {
			return nil, false
		}
		for i := 0; party.Members == nil && i < len(g.shares); i++ {
			nodes[g.shares[i].node] = true
		}
		for _, number := range party.Members {
			_, r := j.find(msg.Proc{Group: g.Group, Rank: number})
			if r == nil || r.ended {
				return nil, false
			}
			nodes[r.node] = true
		}
	}
	return nodes, true
}

func (j *Job) endMeeting(m *meeting, failure string) {
	j.meetings.open = slices.DeleteFunc(j.meetings.open, func(other *meeting) bool { return other == m })
	j.meetings.ended++
	result := kvs.Pair{Key: strconv.Itoa(j.meetings.ended), Value: string(m.blobs)}
	for node, id := range m.arrived {
		j.order(node, msg.Answer{ID: id, Failure: failure, Pair: result})
	}
}

// leaveMeetings fails those that wait for a rank that has ended.
func (j *Job) leaveMeetings(proc msg.Proc, node int) {
	for _, m := range slices.Clone(j.meetings.open) {
		if m.awaited[node] && slices.ContainsFunc(m.parties, func(party msg.Party) bool {
			return party.Index == proc.Index && msg.Barrier{Members: party.Members}.Has(proc.Rank)
		}) {
			j.endMeeting(m, memberEnded)
		}
	}
}

func (j *Job) fetch(node int, request msg.Fetch) {
	request.For = node
	if _, r := j.find(request.Proc); r != nil && !r.ended {
		j.order(r.node, request)
	} else {
		j.fetched(msg.Fetched{Fetch: request, Failure: memberEnded})
	}
}

func (j *Job) fetched(report msg.Fetched) {
	if report.For >= 0 && report.For < len(j.nodes) {
		j.order(report.For, msg.Answer{ID: report.ID, Failure: report.Failure, Pair: kvs.Pair{Value: string(report.Data)}})
	}
}
