package job_test

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/testenv/anymsg"
)

// FuzzReports has the nodes of a job report anything at all. The job must still end when they are gone.
func FuzzReports(f *testing.F) {
	anymsg.AddSeeds(f, 200)
	f.Fuzz(func(t *testing.T, data []byte) {
		script, what := anymsg.Script(data), jobOf(3)
		for _, option := range []*bool{&what.Node.RunsOn, &what.Node.RestartsRanks, &what.Node.Hold, &what.Node.Stdin.All, &what.Watch.Summary} {
			*option = script.Choose(2) == 1
		}
		what.Recovery.MaxRestarts, what.PrintExitCodes, what.Watch.Stalls = script.Choose(3), true, []spec.Audience{spec.AtTerminal, spec.InLog}[script.Choose(2)]
		w := newWorldOf(what, place.New(spec.Job{Cliques: 2}, "h"))
		for len(script) > 0 {
			switch node := script.Choose(2); script.Choose(32) {
			case 0:
				w.pass(time.Duration(script.Choose(256)) * 300 * time.Millisecond)
			case 1:
				w.step(job.Asked{ID: 1, Depth: msg.Stacks})
			case 2:
				w.step(job.Lost{Node: node, Cause: "lost"})
			default:
				w.from(node, withSoundCommands(anymsg.Next[msg.Report](&script)))
			}
		}
		w.step(job.Fault{Status: msg.StatusInternal})
		for _, order := range w.orders {
			w.step(job.Lost{Node: order.Node, Cause: "lost"})
		}
		w.pass(time.Hour)
		if !w.latest.Done {
			t.Errorf("the job outlives its nodes, having said %q", w.notices)
		}
	})
}

// withSoundCommands gives a spawn the form that a node's parsers ensure. Only the job's own agents can ask for one.
func withSoundCommands(report msg.Report) msg.Report {
	spawn, isSpawn := report.(msg.Spawn)
	if !isSpawn {
		return report
	}
	spawn.Commands = append(spawn.Commands, msg.Command{})
	for i := range spawn.Commands {
		command := &spawn.Commands[i]
		command.Ranks, command.Args = max(command.Ranks, 1), append(command.Args, "app")
		for h, host := range command.Hosts {
			command.Hosts[h] = spec.Host{Name: host.Name, Slots: 1}
		}
	}
	return spawn
}
