package job

import (
	"testing"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// policyAfterExit returns the policy of a running job, and a rank of it that has exited with status 3.
func policyAfterExit(what spec.Job) (policy, *rank) {
	ro := newRoster(new(step))
	nodes := threeNodes(ro.step)
	nodes.setStage(nodes.all[0], active)
	r := &ro.enrol(0, 2, false).ranks[0]
	ro.place(r, nodes.all[0], 0)
	r.exit.code = 3
	ro.end(r)
	return policy{spec: &what, recovery: newRecovery(&what, new(place.Plan), ro.step, "j"), verdict: new(verdict)}, r
}

func outcomeName(o outcome) string {
	return [...]string{stopRanks: "stop", runOn: "run on", dropRank: "drop", restartRank: "restart"}[o]
}

// The table is that of docs/recovery.md, and of "Exit status" in docs/mpiexec.md.
func TestWhatEachFailureLeadsTo(t *testing.T) {
	twice := spec.Recovery{MaxRestarts: 2}
	byRank := spec.Node{RestartsRanks: true}
	for _, test := range []struct {
		options          string
		what             spec.Job
		spent            int // restarts
		badStatus, death outcome
	}{
		{"none", spec.Job{}, 0, runOn, stopRanks},
		{"-fail-fast", spec.Job{FailFast: true}, 0, stopRanks, stopRanks},
		{"-disable-auto-cleanup", spec.Job{Node: spec.Node{RunsOn: true}}, 0, runOn, dropRank},
		{"-max-restarts", spec.Job{Recovery: twice}, 1, stopRanks, stopRanks},
		{"-max-restarts, all spent", spec.Job{Recovery: twice}, 2, runOn, stopRanks},
		{"-max-restarts -disable-auto-cleanup", spec.Job{Recovery: twice, Node: spec.Node{RunsOn: true}}, 0, runOn, dropRank},
		{"-restart rank", spec.Job{Recovery: twice, Node: byRank}, 1, restartRank, restartRank},
		{"-restart rank, all spent", spec.Job{Recovery: twice, Node: byRank}, 2, runOn, stopRanks},
		{"-restart rank -fail-fast", spec.Job{Recovery: twice, Node: byRank, FailFast: true}, 0, restartRank, restartRank},
		{"-restart rank -fail-fast, all spent", spec.Job{Recovery: twice, Node: byRank, FailFast: true}, 2, stopRanks, stopRanks},
		{"-restart rank -disable-auto-cleanup", spec.Job{Recovery: twice, Node: spec.Node{RestartsRanks: true, RunsOn: true}}, 0, restartRank, restartRank},
		{"-restart rank -disable-auto-cleanup, all spent", spec.Job{Recovery: twice, Node: spec.Node{RestartsRanks: true, RunsOn: true}}, 2, runOn, dropRank},
	} {
		t.Run(test.options, func(t *testing.T) {
			p, r := policyAfterExit(test.what)
			p.recovery.restarts = test.spent
			check := func(name string, f failure, want outcome) {
				if got := p.outcomeOf(f); got != want {
					t.Errorf("%s: the outcome is %q, want %q", name, outcomeName(got), outcomeName(want))
				}
			}
			check("a bad status", failure{kind: badStatus, rank: r}, test.badStatus)
			check("a death", failure{kind: death, rank: r}, test.death)

			// No option lets the ranks outlive these.
			check("an abort", failure{kind: misconduct, rank: r}, stopRanks)
			check("a lost host", failure{kind: fault}, stopRanks)
			check("a program that cannot be run", failure{kind: lastingFault}, stopRanks)
			check("a world of one", failure{kind: lastingFault, rank: r}, stopRanks)
		})
	}
}

func TestWhatRulesOutTheRestartOfARank(t *testing.T) {
	for name, happen := range map[string]func(policy, *rank){
		"it has ended well":          func(_ policy, r *rank) { r.state, r.exit = finalized, exit{} },
		"it has not ended":           func(_ policy, r *rank) { r.ended = false },
		"it has been dropped":        func(_ policy, r *rank) { r.dropped = true },
		"its group is retired":       func(_ policy, r *rank) { r.group.isRetired = true },
		"its node is gone":           func(_ policy, r *rank) { r.node().stage = gone },
		"the job is being stopped":   func(p policy, _ *rank) { p.verdict.phase = stopping },
		"there is a lasting failure": func(p policy, _ *rank) { p.verdict.fail(failure{kind: lastingFault}) },
	} {
		p, r := policyAfterExit(spec.Job{Recovery: spec.Recovery{MaxRestarts: 1}, Node: spec.Node{RestartsRanks: true}})
		happen(p, r)
		if got := p.outcomeOf(failure{kind: death, rank: r}); got != stopRanks {
			t.Errorf("%s: the outcome is %q, want a stop", name, outcomeName(got))
		}
	}
}

func TestTheJobRestartsOnlyAfterAFailureThatARestartMayMend(t *testing.T) {
	for _, test := range []struct {
		name     string
		happen   func(policy)
		restarts bool
	}{
		{"a failure", func(p policy) { p.verdict.decide(3, "") }, true},
		{"success", func(policy) {}, false},
		{"an abort with code 0", func(p policy) { p.verdict.decide(0, "") }, false},
		{"a signal to an agent", func(p policy) { p.verdict.cutShort(125, "") }, true},
		{"a program that cannot be run", func(p policy) {
			p.verdict.fail(failure{kind: lastingFault})
			p.verdict.decide(127, "")
		}, false},
		{"a failure of the last attempt", func(p policy) {
			p.recovery.restarts = 1
			p.verdict.decide(3, "")
		}, false},
	} {
		p, _ := policyAfterExit(spec.Job{Recovery: spec.Recovery{MaxRestarts: 1}})
		test.happen(p)
		if _, restarts := p.recovery.restartJob(p.verdict, nil); restarts != test.restarts {
			t.Errorf("after %s: restarts is %v, want %v", test.name, restarts, test.restarts)
		}
	}
}
