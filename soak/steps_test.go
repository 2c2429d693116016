package soak

import (
	"fmt"
	"os"
	"strings"
)

// The journal of a mix is a file that bypasses Muster. Ranks append a line for each step, so it has their true order.
// A line is "PID MUSTER_RESTART_COUNT RANK", and then one of these:
//
//	started SPAWNED HOST KEEPER MASTER_ADDR          The rank has its signal handlers.
//	reading                                          It is about to read a line of stdin.
//	read BYTES                                       It has done so.
//	wrote LINES                                      It has written so many lines of stdout in all.
//	saved                                            It has saved its work, at a signal.
//	ended                                            It has nothing left to do but exit.

// A life is what one process of a rank has told the journal.
type life struct {
	pid, attempt, rank int // Under -restart rank, each rank counts its own attempts.
	isSpawned          bool
	host               string
	keeper             int
	masterAddress      string

	firstStep, lastStep int // Steps are counted from 1, over the whole job.
	lastSave            int // This is a step too, or 0.
	lines, bytesRead    int
	isReading, hasEnded bool
}

func (l *life) String() string {
	kind := "rank"
	if l.isSpawned {
		kind = "spawned rank"
	}
	return fmt.Sprintf("%s %d of attempt %d (%s, pid %d)", kind, l.rank, l.attempt, l.host, l.pid)
}

// A history is the journal of a mix, as it stood at one moment.
type history struct {
	steps int
	lives []*life // They are in the order in which they have started.
}

func readHistory(journal string) (h history) {
	byPID := map[int]*life{}
	for line := range strings.Lines(string(must(os.ReadFile(journal)))) {
		if !strings.HasSuffix(line, "\n") { // It is still being written.
			break
		}
		h.steps++
		var pid, attempt, rank int
		var step string
		words := strings.NewReader(line)
		must(fmt.Fscan(words, &pid, &attempt, &rank, &step))
		l := byPID[pid]
		if l == nil { // A signal may make it save before it has said that it has started.
			l = &life{pid: pid, attempt: attempt, rank: rank, firstStep: h.steps}
			byPID[pid] = l
		}
		l.lastStep = h.steps
		switch step {
		case "started":
			must(fmt.Fscan(words, &l.isSpawned, &l.host, &l.keeper, &l.masterAddress))
			h.lives = append(h.lives, l)
		case "reading":
			l.isReading = true
		case "read":
			var bytes int
			must(fmt.Fscan(words, &bytes))
			l.bytesRead += bytes
			l.isReading = false
		case "wrote":
			must(fmt.Fscan(words, &l.lines))
		case "saved":
			l.lastSave = h.steps
		case "ended":
			l.hasEnded = true
		}
	}
	return h
}

// where returns the lives that meet a condition.
func (h history) where(isWanted func(*life) bool) (found []*life) {
	for _, l := range h.lives {
		if isWanted(l) {
			found = append(found, l)
		}
	}
	return found
}
