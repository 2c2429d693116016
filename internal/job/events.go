package job

import "github.com/muster/muster/internal/msg"

func (j *Job) record(event msg.Event) {
	if j.spec.Watch.WantsEvents() {
		j.effects.Events = append(j.effects.Events, event)
	}
}

func (j *Job) recordStart() {
	event := msg.JobStart{PID: j.spec.PID}
	for _, app := range j.spec.Apps {
		event.Size, event.Commands = event.Size+app.Ranks, append(event.Commands, app.Args)
	}
	j.record(event)
}

// The frequent ones look first, so that they cost a job that does not want them no allocation.

func (j *Job) recordRankStart(g *group, number int) {
	if j.spec.Watch.WantsEvents() {
		j.record(j.startOf(g, number))
	}
}

func (j *Job) recordRankExit(g *group, number int) {
	if !j.spec.Watch.WantsEvents() {
		return
	}
	r := &g.ranks[number]
	event := msg.RankExit{
		RankStart: j.startOf(g, number), Status: r.exit.status(),
		WallSeconds: seconds(j.now.Sub(r.began)), CPUSeconds: seconds(r.cpu), PeakMemory: r.peakMemory,
	}
	if r.exit.signal != 0 {
		event.Signal = signalName(r.exit.signal)
	}
	j.record(event)
}

func (j *Job) recordBarrier(g *group, f *fence) {
	if j.spec.Watch.Events != "" {
		j.record(msg.BarrierPassed{Group: g.Index, Barrier: f.Name})
	}
}

func (j *Job) startOf(g *group, number int) msg.RankStart {
	r := &g.ranks[number]
	return msg.RankStart{Rank: number, Group: g.Index, Host: j.hostOf(g, number), PID: r.pid, Restarts: j.history.attempts + r.start}
}
