package overlay

import (
	"encoding/binary"
	"iter"
	"time"

	"github.com/muster/muster/internal/msg"
)

// A ReportBatch is a run of one node's routine reports: those that every rank of a healthy job causes. One message for each
// would cost mpiexec more than all else that it does for a rank. The agents in between pass a batch on unopened.
type ReportBatch struct {
	// Packed has numbers, as varints. For each report they are its kind, the three of its [msg.Proc], and those of its kind.
	Packed []byte
}

// The kinds of report in a batch.
const (
	packedStarted = iota + 1
	packedInited
	packedFinalized
	packedOutputEnd
	packedExited
)

// Add appends a report if it is routine. No sign of a failure is.
func (b *ReportBatch) Add(report msg.Report) (isRoutine bool) {
	switch r := report.(type) {
	case msg.Started:
		if r.Peer != "" {
			return false
		}
		b.pack(packedStarted, r.Proc, int64(r.PID), int64(len(r.CPUs)))
		for _, cpu := range r.CPUs {
			b.Packed = binary.AppendVarint(b.Packed, int64(cpu))
		}
	case msg.Inited:
		b.pack(packedInited, r.Proc, int64(r.Service))
	case msg.Finalized:
		b.pack(packedFinalized, r.Proc)
	case msg.Output:
		if len(r.Data) > 0 {
			return false
		}
		b.pack(packedOutputEnd, r.Proc, int64(r.Stream))
	case msg.Exited:
		if r != (msg.Exited{Proc: r.Proc, CPU: r.CPU, PeakMemory: r.PeakMemory}) {
			return false
		}
		b.pack(packedExited, r.Proc, int64(r.CPU), r.PeakMemory)
	default:
		return false
	}
	return true
}

func (b *ReportBatch) pack(kind int, proc msg.Proc, details ...int64) {
	for _, number := range [...]int{kind, proc.Group, proc.Rank, proc.Start} {
		b.Packed = binary.AppendVarint(b.Packed, int64(number))
	}
	for _, number := range details {
		b.Packed = binary.AppendVarint(b.Packed, number)
	}
}

// All yields the reports in their order. A malformed batch ends in a [msg.Broken].
func (b *ReportBatch) All() iter.Seq[msg.Report] {
	return func(yield func(msg.Report) bool) {
		for u := (unpacker{rest: b.Packed}); len(u.rest) > 0; {
			report := u.report()
			if u.isMalformed {
				yield(msg.Broken{Cause: "an agent has sent a malformed batch of reports"})
				return
			}
			if !yield(report) {
				return
			}
		}
	}
}

// An unpacker reads a [ReportBatch]. What it returns means nothing once it has found the batch malformed.
type unpacker struct {
	rest        []byte
	isMalformed bool
}

func (u *unpacker) report() msg.Report {
	kind := u.next()
	proc := msg.Proc{Group: int(u.next()), Rank: int(u.next()), Start: int(u.next())}
	switch kind {
	case packedStarted:
		started := msg.Started{Proc: proc, PID: int(u.next())}
		for left := u.next(); left > 0 && !u.isMalformed; left-- {
			started.CPUs = append(started.CPUs, int(u.next()))
		}
		return started
	case packedInited:
		return msg.Inited{Proc: proc, Service: msg.Service(u.next())}
	case packedFinalized:
		return msg.Finalized{Proc: proc}
	case packedOutputEnd:
		return msg.Output{Proc: proc, Stream: msg.Stream(u.next())}
	case packedExited:
		return msg.Exited{Proc: proc, CPU: time.Duration(u.next()), PeakMemory: u.next()}
	}
	u.isMalformed = true
	return nil
}

func (u *unpacker) next() int64 {
	number, width := binary.Varint(u.rest)
	if width <= 0 {
		u.isMalformed = true
		return 0
	}
	u.rest = u.rest[width:]
	return number
}
