package simulation

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/msg"
)

const (
	longestLoad = 300 * time.Millisecond // until a program has its handlers, if it works long
	longestWork = 2 * time.Second        // in each round

	floodLine  = 32 << 10
	floodLines = 48 // They are more than the credit and the backlog hold.
)

// newScript goes on from the barrier that the others are at, as a program that is written for -restart rank does.
func (r *rank) newScript() (script []func()) {
	w := r.world
	s, rounds := w.scenario, w.scenario.rounds
	if r.Proc.Group > 0 {
		rounds = 1
	}
	add := func(isWanted bool, steps ...func()) {
		if isWanted {
			script = append(script, steps...)
		}
	}
	add(s.has(worksLong), r.work(longestLoad))
	add(true, r.installHandlers, r.write(8), r.init)
	for round := w.barriersPassed[r.Proc.Group]; round < rounds; round++ {
		add(r.stdin != nil, r.read)
		add(s.has(worksLong), r.work(longestWork))
		add(s.has(spawns) && round == rounds-1 && r.Proc.Group == 0 && r.Proc.Rank == 0, r.spawn)
		add(true, r.exchange(round)...)
	}
	for range floodLines {
		add(s.has(floods) && r.Proc.Rank < 3, r.write(floodLine))
	}
	add(s.has(tolerant) && r.speaksPMIx(), r.agree)
	add(true, r.finalize, r.write(8))
	add(s.has(worksLong), r.work(longestWork)) // So one host may be done long before the next.
	return script
}

func (r *rank) work(longest time.Duration) func() { return func() { r.after(longest, r.proceed) } }

func (r *rank) installHandlers() {
	r.hasHandlers = true
	r.proceed()
}

// write writes a line of a byte that no other rank has.
func (r *rank) write(length int) func() {
	return func() {
		r.blockedSince = r.world.now
		r.stdout.whenRoom(func() {
			r.run(func() {
				r.blockedSince = time.Time{}
				r.written += length - 1
				r.stdout.write(append(bytes.Repeat([]byte{firstRankByte + byte(r.pid)}, length-1), '\n'))
				r.proceed()
			})
		})
	}
}

func (r *rank) read() {
	r.stdin.whenReadable(func() {
		r.run(func() {
			r.world.rules.checkInput(r, r.stdin.read(1+r.world.random.IntN(inputPiece)))
			r.proceed()
		})
	})
}

func (r *rank) ask(request, wantReply string) func() {
	return func() {
		r.wantReply = wantReply
		r.socket.send(request + "\n")
	}
}

func (r *rank) speaksPMIx() bool { return r.world.scenario.has(speaksPMIx) }

func (r *rank) init() {
	if r.speaksPMIx() {
		r.source.pmix.tell(r, msg.Inited{Proc: r.Proc, Service: msg.PMIx})
	} else {
		r.ask("cmd=init pmi_version=1 pmi_subversion=1", "rc=0")()
	}
}

// agree waits, as MPI does, for each dead rank of the group that its own helper has not named.
func (r *rank) agree() {
	for _, other := range r.world.ranks {
		isMissed := other.attempt == r.attempt && other.Proc.Group == r.Proc.Group && !other.hasAgreed && !slices.Contains(r.world.livingRanks(), other)
		if isMissed && !r.source.pmix.dead[other.Proc] {
			r.after(longestWork, r.agree)
			return
		}
	}
	r.hasAgreed = true
	r.proceed()
}

func (r *rank) finalize() {
	if r.speaksPMIx() {
		r.source.pmix.tell(r, msg.Finalized{Proc: r.Proc})
	} else {
		r.ask("cmd=finalize", "finalize_ack")()
	}
}

func (r *rank) spawn() {
	if r.speaksPMIx() {
		r.source.pmix.spawn(r, msg.Command{Ranks: 2, Args: []string{"child"}})
	} else {
		r.ask("mcmd=spawn\nnprocs=2\nexecname=child\ntotspawns=1\nspawnssofar=1\nargcnt=0\npreput_num=0\ninfo_num=0\nendcmd", "spawn_result")()
	}
}

func (r *rank) exchange(round int) []func() {
	if r.speaksPMIx() {
		return []func(){func() { r.source.pmix.fence(r) }}
	}
	key := fmt.Sprintf("kvsname=%s key=k%d-", r.Group.Space, round)
	value := fmt.Sprintf("value=attempt%d", r.attempt)
	if r.world.scenario.has(relays) {
		value += strings.Repeat("x", relayedSize-len(value))
	}
	steps := []func(){r.ask(fmt.Sprintf("cmd=put %s%d %s", key, r.Proc.Rank, value), "rc=0"), r.ask("cmd=barrier_in", "barrier_out")}
	if !r.world.what.Node.RunsOn { // Otherwise its neighbour need not have put its value.
		steps = append(steps, r.ask(fmt.Sprintf("cmd=get %s%d", key, (r.Proc.Rank+1)%r.Group.Size), value))
	}
	return steps
}
