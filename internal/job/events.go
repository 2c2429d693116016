package job

import "github.com/muster/muster/internal/eventlog"

func (j *Job) record(event eventlog.Entry) {
	if j.spec.Watch.WantsEvents() {
		j.effects.Events = append(j.effects.Events, event)
	}
}

func (j *Job) recordStart() {
	event := eventlog.JobStart{PID: j.spec.PID}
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
	event := eventlog.RankExit{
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
		j.record(eventlog.BarrierPassed{Group: g.Index, Barrier: f.Name})
	}
}

func (j *Job) startOf(g *group, number int) eventlog.RankStart {
	r := &g.ranks[number]
	return eventlog.RankStart{Rank: number, Group: g.Index, Host: j.hostOf(g, number), PID: r.pid, Restarts: j.history.attempts + r.start}
}
