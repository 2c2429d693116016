package job

import (
	"slices"

	"github.com/muster/muster/internal/msg"
)

// stdin is the state of the relay of stdin, which moves a piece at a time.
type stdin struct {
	nodes   []int // that have readers
	owing   int   // of them, that have yet to take the present piece
	readers int   // that those who have taken it still have
	idle    bool  // no piece has been asked for, since there was no reader
}

// beginStdin is for when the first group has started, so that no reader misses the beginning.
func (j *Job) beginStdin(g *group) {
	if g.Index > 0 || !j.spec.Node.RelaysStdin(len(g.ranks)) {
		return
	}
	for _, s := range g.shares {
		if slices.ContainsFunc(s.ranks, j.spec.Node.Stdin.Has) {
			j.stdin.nodes = append(j.stdin.nodes, s.node)
		}
	}
	j.effects.ReadStdin = j.phase == running
}

func (j *Job) passStdin(input msg.Input) {
	j.stdin.owing, j.stdin.readers = len(j.stdin.nodes), 0
	for _, node := range j.stdin.nodes {
		j.order(node, input)
	}
}

func (j *Job) stdinTaken(report msg.InputTaken) {
	j.stdin.owing--
	j.stdin.readers += report.Readers
	j.effects.ReadStdin = j.stdin.owing == 0 && j.stdin.readers > 0
	j.stdin.idle = j.stdin.owing == 0 && j.stdin.readers == 0
}

// resumeStdin is for a rank that has started again, whose node may have reported that no reader is left.
func (j *Job) resumeStdin(proc msg.Proc) {
	if proc.Index == 0 && j.spec.Node.Stdin.Has(proc.Rank) {
		j.stdin.readers++
		j.effects.ReadStdin, j.stdin.idle = j.stdin.idle, false
	}
}
