package foreground

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
)

const (
	// poolEcho is how soon a signal may come again without counting as a second one, as it does from timeout(1).
	poolEcho = 50 * time.Millisecond
	// lastWords is how long jobs have to end after a second signal, or to pass on Ctrl-Z.
	lastWords = 2 * time.Second
)

// A poolStop is all that a pool does about signals and its time limit. It leaves the stop of each job to that job, which alone
// knows its grace and its checkpoint signal.
type poolStop struct {
	pool *poolCommand

	signal             syscall.Signal // the first that stops it, or 0
	at                 time.Time
	isTimeout          bool
	isEndingStragglers bool
	hasKilled          bool
}

func (s *poolStop) catchSignals() (stop func()) {
	wanted := append(sys.StoppingSignals(), unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP)
	if s.pool.what.Node.Scheduler == "slurm" {
		wanted = append(wanted, sys.ProgramSignals()...)
	}
	if s.pool.process.Parent.HasStrangers() {
		wanted = append(wanted, unix.SIGCHLD)
	}
	return relaySignals(s.pool.process.IO, wanted, s.caught)
}

func (s *poolStop) caught(signal syscall.Signal) {
	switch {
	case signal == unix.SIGTSTP:
		s.suspend()
	case signal == unix.SIGCHLD:
		s.pool.process.Parent.ReapStrangers()
	case !slices.Contains(sys.StoppingSignals(), signal):
		s.pool.server.Signal(signal)
	case s.signal == 0:
		s.pool.say("got " + unix.SignalName(signal) + "; stopping the pool's jobs, and starting no more")
		s.begin(signal)
	case time.Since(s.at) > poolEcho:
		s.pool.server.Signal(signal)
		s.pool.process.Loop.After(lastWords, s.kill)
	}
}

func (s *poolStop) timeOut() {
	if s.signal == 0 && !s.pool.isClosing {
		s.isTimeout = true
		s.pool.say(fmt.Sprintf("the pool's timeout of %v has passed; stopping its jobs", s.pool.what.Timeout))
		s.begin(unix.SIGTERM)
	}
}

func (s *poolStop) begin(signal syscall.Signal) {
	p := s.pool
	s.signal, s.at = signal, time.Now()
	if signal != unix.SIGINT || !console.GetsCtrlC() { // Otherwise the terminal has done so.
		s.signalCommand(signal)
	}
	p.server.Stop(signal)
	p.hasExited = p.hasExited || p.guard == nil
	grace := p.what.SignalGrace
	if s.isTimeout {
		grace = p.what.Grace
	}
	p.process.Loop.After(grace, s.killOnceIdle)
	p.proceed()
}

// signalCommand reaches the command and all in its process group, as the terminal would, but for the jobs, which are told.
func (s *poolStop) signalCommand(signal syscall.Signal) {
	guard := s.pool.guard
	if guard == nil {
		return
	}
	below, jobs := sys.Descendants(guard.PID()), s.pool.server.RunningPIDs()
	groups := map[int]bool{unix.Getpgrp(): true}
	for _, process := range below {
		if process.Parent == guard.PID() && !s.pool.hasExited { // The command may have made a group of its own.
			groups[process.Group] = true
		}
	}
	for _, process := range below {
		if groups[process.Group] && !slices.Contains(jobs, process.PID) && !process.IsZombie() {
			_ = sys.Kill(process.PID, signal) // It may be gone.
		}
	}
}

// killOnceIdle is for a command that outlasts the signal. A job may have a longer grace of its own.
func (s *poolStop) killOnceIdle() {
	if s.pool.server.HasRunningJobs() {
		s.pool.process.Loop.After(lastWords, s.killOnceIdle)
		return
	}
	s.kill()
}

func (s *poolStop) kill() {
	s.hasKilled = true
	if s.pool.guard != nil {
		s.pool.guard.Kill()
	}
	s.pool.proceed()
}

// endStragglers stops what the command has left running.
func (s *poolStop) endStragglers() {
	p := s.pool
	s.isEndingStragglers = true
	left := slices.DeleteFunc(sys.Descendants(p.guard.PID()), sys.Process.IsZombie)
	for _, process := range left {
		_ = sys.Kill(process.PID, unix.SIGTERM) // It may be gone.
	}
	if len(left) > 0 {
		others := ""
		if len(left) > 1 {
			others = fmt.Sprintf(" and %d more", len(left)-1)
		}
		p.say(fmt.Sprintf("stopping %s (pid %d)%s, which %s has left running; wait for them, or use -keep-daemons",
			left[0].Name, left[0].PID, others, p.command.Args[0]))
	}
	p.process.Loop.After(p.what.Grace, s.kill)
}

// ownStatus returns the pool's status where that is not its command's, or 0. A stopped pool never ends with 0.
func (s *poolStop) ownStatus(commands int) int {
	switch {
	case s.isTimeout:
		return msg.StatusTimeout
	case s.signal == 0:
		return 0
	case s.hasKilled:
		return msg.StatusSignalBase + int(s.signal)
	}
	return cmp.Or(commands, msg.StatusSignalBase+int(s.signal))
}

// suspend is Ctrl-Z. The jobs have had it too, and their orders must get through before the pool stops.
func (s *poolStop) suspend() {
	server, eventLoop := s.pool.server, s.pool.process.Loop
	isAwake := func(pid int) bool {
		process, isAlive := sys.ReadProcess(pid)
		return isAlive && process.Group == unix.Getpgrp() && !process.IsStopped()
	}
	await(eventLoop, lastWords, func() bool { return !slices.ContainsFunc(server.RunningPIDs(), isAwake) }, func() {
		eventLoop.After(poolEcho, func() {
			server.Tree().Suspend(true)
			await(eventLoop, lastWords, server.Tree().IsFlushed, func() {
				sys.Raise(unix.SIGTSTP)
				server.Tree().Suspend(false)
			})
		})
	})
}
