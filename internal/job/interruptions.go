package job

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
)

// echoTime is how long the job waits before it acts on a signal that ends it, so that an echo does not count as a second
// one. timeout(1) signals its child and then its own process group, and a hang-up comes from the shell and the kernel.
const echoTime = 20 * time.Millisecond

// hostEchoTime is how much sooner than mpiexec an agent may get a signal that is sent to both, with no line to show for it.
const hostEchoTime = 100 * time.Millisecond

// endsAJob reports whether a signal to mpiexec stops its job, and is not just passed on.
func endsAJob(signal syscall.Signal) bool {
	return signal == syscall.SIGINT || signal == syscall.SIGTERM || signal == syscall.SIGHUP
}

// An interruptionState is what stands between a signal or a timeout and the order to stop.
type interruptionState uint8

const (
	undisturbed  interruptionState = iota
	awaitingEcho                   // a signal has come, and its echoes may follow
	saving                         // the ranks have had their last checkpoint signal
	probing                        // the timeout has passed, and the nodes are asked what the ranks were doing
	interrupted                    // nothing does any more, and the next signal kills
)

// interruptions ends an attempt for a reason outside it: a signal to mpiexec or to an agent, or -timeout.
// It acts to the very end, since output may be
// waiting for a reader that has got stuck.
//
// Invariant: nextStep is set exactly in the states between undisturbed and interrupted.
type interruptions struct {
	*lasting
	alarms      *alarms
	nodes       *nodeTable
	roster      *roster
	verdict     *verdict
	teardown    *teardown
	checkpoints *checkpoints
	hold        *hold
	probes      *probes

	state       interruptionState
	nextStep    alarm
	echoUntil   time.Time
	reason      string // for the user's line
	isHostsOnly bool   // An agent has had the signal, and mpiexec has had none.
}

// isUnderWay reports whether the order to stop has yet to follow an interruption.
func (in *interruptions) isUnderWay() bool { return in.nextStep.isSet() }

// await enters a state, and leaves it for the next step after that time at most.
func (in *interruptions) await(state interruptionState, longest time.Duration, next func()) {
	in.state = state
	in.alarms.setAfter(&in.nextStep, longest, func() {
		in.state = interrupted
		next()
	})
}

func (in *interruptions) signalled(signal syscall.Signal) {
	interactive := in.interactiveRank()
	switch {
	case signal == syscall.SIGINT && interactive != nil && interactive.pid != 0:
		in.nodes.order(interactive.node(), msg.Interrupt{Proc: interactive.proc()})
	case signal == syscall.SIGCONT && in.spec.Node.Hold:
		in.hold.mayGo = true
	case !endsAJob(signal):
		in.nodes.orderAll(msg.Forward{Signal: signal})
	case in.step.now.Before(in.echoUntil):
	case in.state == undisturbed:
		in.firstSignal(signal)
	case in.isHostsOnly:
		in.ownSignalFollows(signal)
	default:
		in.secondSignal()
	}
}

func (in *interruptions) firstSignal(signal syscall.Signal) {
	in.echoUntil = in.step.now.Add(echoTime)
	in.step.effects.Interrupted = signal == syscall.SIGINT && !in.verdict.isDecided
	wasStopping := in.verdict.phase == stopping
	in.cutShort(msg.StatusSignalBase+int(signal), "got "+signalName(signal))
	switch {
	case wasStopping:
		in.await(awaitingEcho, echoTime, func() {})
	case in.step.effects.Done: // Only output is left, and that may be gone before the wait is over.
		in.announceStop()
	default:
		in.await(awaitingEcho, echoTime, func() { in.saveOrStop(signal) })
	}
}

// hostSignalled stops the ranks just as a signal to mpiexec does, since a scheduler may be about to send that too. Unless it
// does, the job ends with that status, or may restart.
func (in *interruptions) hostSignalled(signal syscall.Signal, status int, cause string) {
	if in.state != undisturbed || in.verdict.phase != running {
		return
	}
	in.isHostsOnly, in.reason = true, cause
	in.verdict.cutShort(status, cause)
	in.await(awaitingEcho, hostEchoTime, func() { in.saveOrStop(signal) })
}

// ownSignalFollows is for mpiexec's first signal after an agent's. It is no second signal, and it takes over the verdict.
func (in *interruptions) ownSignalFollows(signal syscall.Signal) {
	hostsReason := in.reason
	in.echoUntil = in.step.now.Add(echoTime)
	in.cutShort(msg.StatusSignalBase+int(signal), "got "+signalName(signal))
	if in.verdict.cause == hostsReason {
		in.verdict.status, in.verdict.cause = msg.StatusSignalBase+int(signal), in.reason
		in.step.effects.Interrupted = signal == syscall.SIGINT
	}
	if in.state != awaitingEcho { // The user has been told of the agent's.
		in.step.notify(in.reason)
	}
}

// saveOrStop holds the signal back for the grace period if the ranks can save their state first. Sent at once, it would
// kill a program that catches only the checkpoint signal.
func (in *interruptions) saveOrStop(signal syscall.Signal) {
	if !in.checkpoints.isPossible() || in.roster.live == 0 || signal == syscall.SIGKILL {
		in.announceStop()
		in.teardown.orderStop(msg.Stop{Signal: signal, Grace: in.spec.SignalGrace, IsPassedOn: true})
		return
	}
	in.step.notify(fmt.Sprintf("%s; sending %s to %s, and stopping them in %v, or at a second signal",
		in.reason, signalName(in.spec.Recovery.CheckpointSignal), count(in.roster.live, "rank"), in.spec.SignalGrace))
	in.checkpoints.isLastUnderWay = true
	in.checkpoints.signalRanks()
	in.await(saving, in.spec.SignalGrace, func() { in.stop(signal, in.spec.Grace) })
}

func (in *interruptions) secondSignal() {
	in.step.hurry(Immediate)
	if in.state == awaitingEcho { // The user has yet to be told of the first.
		in.alarms.ringNow(&in.nextStep)
	}
	in.alarms.cancel(&in.nextStep)
	in.state = interrupted
	in.stop(syscall.SIGKILL, 0)
}

func (in *interruptions) stop(signal syscall.Signal, grace time.Duration) {
	in.checkpoints.isLastUnderWay = false
	in.teardown.stop(signal, grace)
}

// settle ends the wait for a last checkpoint when no rank is left to save anything.
func (in *interruptions) settle() {
	if in.state == saving && in.roster.live == 0 {
		in.alarms.ringNow(&in.nextStep)
	}
}

// timeOutAt takes a zero time for no timeout.
func (in *interruptions) timeOutAt(deadline time.Time) {
	if !deadline.IsZero() {
		in.alarms.set(new(alarm), deadline, in.timeOut)
	}
}

// timeOut looks at the ranks before it stops them.
func (in *interruptions) timeOut() {
	if in.verdict.phase == stopping {
		in.makeFinal()
		return
	}
	in.cutShort(msg.StatusTimeout, "the timeout of "+in.spec.Timeout.String()+" has passed")
	in.announceStop()
	depth := msg.Waits
	if in.spec.Watch.StacksOnTimeout {
		depth = msg.Stacks
	}
	in.await(probing, 2*depth.Patience(), func() { in.teardown.stop(syscall.SIGTERM, in.spec.Grace) })
	in.probes.ask(depth, func(overview Overview) {
		if in.state == probing { // A signal may have cut this short.
			in.step.notify(slices.Concat(overview.WaitLines(), overview.StackLines())...)
			in.alarms.ringNow(&in.nextStep)
		}
	})
}

// cutShort sets the verdict and the reason, for what has happened to mpiexec itself.
func (in *interruptions) cutShort(status int, reason string) {
	if in.roster.absent > 0 {
		reason += " while " + waitingFor(in.roster)
	}
	in.reason, in.isHostsOnly = reason, false
	in.makeFinal()
	in.verdict.cutShort(status, reason)
}

// makeFinal rules out a restart, and a long wait for a reader.
func (in *interruptions) makeFinal() {
	if in.state == undisturbed {
		in.state = interrupted
	}
	in.verdict.isFinal = true
	in.step.hurry(Impatient)
}

func (in *interruptions) announceStop() {
	in.step.notify(in.reason + stoppingClause(in.plan.Arrival, in.roster.present(), "rank"))
}

// interactiveRank returns the rank that Ctrl-C goes to. It is nil unless there is one, and it has not ended or been told to.
func (in *interruptions) interactiveRank() *rank {
	if !in.spec.Node.Interactive || in.verdict.phase != running {
		return nil
	}
	var reader msg.Proc
	if list := in.spec.Node.Stdin.List; len(list) > 0 {
		reader.Rank = list[0]
	}
	if r := in.roster.find(reader); r != nil && !r.ended {
		return r
	}
	return nil
}
