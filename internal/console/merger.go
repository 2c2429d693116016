package console

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/internal/msg"
)

const (
	// promptDelay is how long an unfinished line is held back, in case its end is on the way.
	promptDelay = 25 * time.Millisecond
	// Once an unfinished line shows, other ranks wait this long for its end before they break it off: their whole
	// lines, and their own unfinished ones.
	lineWait   = time.Second
	promptWait = 5 * time.Second
	// maxHeld is the most that is held back to keep lines whole.
	maxHeld = 16 << 20
	// keptRoom is the largest buffer that a source keeps for its next unfinished line.
	keptRoom = 1 << 10
	// longLine is the length from which an unfinished line is no prompt, so that the user is told if it is broken off.
	longLine = 4 << 10
)

type sourceID struct {
	proc   msg.Proc
	stream msg.Stream
}

func (id sourceID) compare(other sourceID) int {
	a, b := id.proc, other.proc
	return cmp.Or(a.Group-b.Group, a.Rank-b.Rank, a.Start-b.Start, int(id.stream)-int(other.stream))
}

// A source is one stream of one rank, on its way into one merger.
type source struct {
	sourceID
	node   int
	isHeld bool // Its outlet is full, and has had it held at its node.
	holds  *int // holds counts the outlets of its stream that have.

	label    *label // label is nil if its lines have none.
	held     []byte
	complete int       // complete is how much of held may go out as soon as the floor is free.
	since    time.Time // since is when that part came, or else when the unfinished line did.
	cut      bool      // The unfinished line is where a full buffer ended, and is no prompt.
	listed   bool      // The merger has it in holding.
	ended    bool
	isAuthor bool // The merger has it in authors.
}

// A merger joins many streams into one, line by line. It does no I/O, and is told the time.
//
// A source whose unfinished line has been shown has the floor until it ends the line.
type merger struct {
	terminal bool // The output goes to a terminal, so ranks buffer by line.
	shared   bool // Several ranks may write.
	isPane   bool // The output goes to one rank's own screen, so nothing is held back.

	ready []byte    // ready is the merged output, for the caller to take.
	wake  time.Time // wake is when to call advance, or zero for never.

	authors []*source  // These have output in ready.
	broken  []msg.Proc // These ranks have had a long line broken off.

	floor   *source
	length  int       // length is that of the floor's line.
	last    byte      // last is the last byte of the floor's line.
	redraws bool      // The floor's line has a carriage return, so breaking it off loses nothing.
	holding []*source // These sources hold output back, in the order in which they began to.
	held    int       // held is the number of bytes that they hold.
	first   *source   // first is the first source to have written.
	several bool      // Several ranks have written.
}

// add takes a piece of a source's output. It does not retain data.
func (m *merger) add(now time.Time, s *source, data []byte) {
	if m.isPane {
		m.emit(s, data)
		return
	}
	if m.first == nil {
		m.first = s
	} else if m.first.proc != s.proc {
		m.shared = true
		m.several = true
	}
	// C's stdio flushes whole blocks. Other runtimes flush a few kilobytes, which alone does not rule a prompt out.
	cut := !m.terminal && m.shared && (len(data)%1024 == 0 || (len(data) >= 4096 && m.several))
	if m.floor == s {
		end := bytes.IndexByte(data, '\n') + 1
		if end == 0 {
			m.emit(s, data)
			return
		}
		m.emit(s, data[:end])
		data = data[end:]
		m.advance(now)
	}
	end := bytes.LastIndexByte(data, '\n') + 1
	if end > 0 && m.isOpenTo(s) { // This is the usual case, and takes one copy.
		m.release(s, len(s.held))
		m.emit(s, data[:end])
		data = data[end:]
		end = 0
	}
	if len(data) > 0 {
		m.hold(now, s, data, end, cut)
	}
}

// hold keeps data back, of which the first end bytes are whole lines.
func (m *merger) hold(now time.Time, s *source, data []byte, end int, cut bool) {
	if len(s.held) == 0 || (s.complete == 0 && (end > 0 || s.cut)) {
		s.since = now
	}
	if end > 0 {
		s.complete = len(s.held) + end
	}
	s.held = append(s.held, data...)
	s.cut = cut
	m.held += len(data)
	if !s.listed {
		s.listed = true
		m.holding = append(m.holding, s)
	}
	if m.held > maxHeld {
		m.releaseAll()
	}
	m.schedule(s)
}

// end says that a source will add no more.
func (m *merger) end(now time.Time, s *source) {
	s.ended = true
	if s.complete == 0 {
		s.since = now
	}
	s.complete = len(s.held)
	switch {
	case m.floor == s:
		m.advance(now)
	case m.isOpenTo(s):
		m.release(s, s.complete)
	default:
		m.schedule(s)
	}
}

// interject puts out whole lines of Muster's own at once, after the whole lines that came before them.
func (m *merger) interject(now time.Time, lines []byte) {
	for _, s := range m.holding {
		m.release(s, s.complete)
	}
	m.emit(&source{sourceID: sourceID{proc: msg.Proc{Rank: -1}}}, lines)
	m.advance(now)
}

// advance puts out whatever has waited long enough: whole lines first, since a prompt takes the floor.
func (m *merger) advance(now time.Time) {
	for _, whole := range []bool{true, false} {
		for _, s := range m.holding {
			if due, waits := m.due(s); waits && !due.After(now) && whole == (s.complete > 0) {
				m.releaseDue(now, s)
			}
		}
	}
	m.wake = time.Time{}
	m.holding = slices.DeleteFunc(m.holding, func(s *source) bool {
		m.schedule(s)
		s.listed = len(s.held) > 0
		return !s.listed
	})
}

func (m *merger) releaseDue(now time.Time, s *source) {
	if s.complete == 0 {
		m.release(s, len(s.held))
		return
	}
	m.release(s, s.complete)
	s.since = now
}

// vacate says that something else has ended the floor's line.
func (m *merger) vacate(now time.Time) {
	m.floor = nil
	m.redraws = false
	m.advance(now)
}

// postpone starts every wait anew.
func (m *merger) postpone(now time.Time) {
	for _, s := range m.holding {
		s.since = now
	}
}

// due returns when some of what s holds goes out, unless only more of its own output can bring that about.
func (m *merger) due(s *source) (due time.Time, waits bool) {
	switch {
	case s.complete > 0 && m.isOpenTo(s):
		return s.since, true
	case s.complete > 0:
		return s.since.Add(lineWait), true
	case len(s.held) == 0 || s.cut:
		return due, false
	case m.isFreeFor(s):
		return s.since.Add(promptDelay), true
	default:
		return s.since.Add(promptWait), true
	}
}

func (m *merger) schedule(s *source) {
	if due, waits := m.due(s); waits && (m.wake.IsZero() || due.Before(m.wake)) {
		m.wake = due
	}
}

// isFreeFor reports whether s may take the floor.
func (m *merger) isFreeFor(s *source) bool {
	return m.floor == nil || m.floor.ended || m.floor.proc == s.proc
}

// isOpenTo reports whether whole lines of s may go out.
func (m *merger) isOpenTo(s *source) bool { return m.isFreeFor(s) || m.redraws }

func (m *merger) releaseAll() {
	for _, s := range m.holding {
		m.release(s, s.complete)
	}
	for _, s := range m.holding { // Only a line of megabytes gets here.
		if m.held > maxHeld/2 && len(s.held) > maxHeld/2/len(m.holding) {
			m.release(s, len(s.held))
		}
	}
}

// release puts out the first length bytes of what s holds, which include all that is complete.
func (m *merger) release(s *source, length int) {
	if length == 0 {
		return
	}
	m.emit(s, s.held[:length])
	m.held -= length
	room := s.held[:0]
	if cap(room) > keptRoom {
		room = nil
	}
	s.held = append(room, s.held[length:]...)
	s.complete = 0
}

// emit puts data out. It first breaks off the unfinished line of any other rank.
func (m *merger) emit(s *source, data []byte) {
	last := m.last
	switch {
	case m.floor == nil:
		last, m.length = '\n', 0
	case m.floor.proc != s.proc:
		if m.length >= longLine && !m.redraws && !m.floor.ended {
			m.broken = append(m.broken, m.floor.proc)
		}
		m.length = 0
		m.ready = append(m.ready, '\n')
		m.redraws = false
		last = '\n'
	}
	if s.label == nil {
		m.ready = append(m.ready, data...)
	} else {
		m.ready = s.label.appendLabelled(m.ready, last, data)
	}
	m.last = data[len(data)-1]
	end := bytes.LastIndexByte(data, '\n') + 1
	if end > 0 {
		m.length = 0
	}
	m.length += len(data) - end
	if !s.isAuthor && s.proc.Rank >= 0 {
		s.isAuthor = true
		m.authors = append(m.authors, s)
	}
	m.floor = s
	m.redraws = (m.redraws && end == 0) || bytes.IndexByte(data[end:], '\r') >= 0
	if end == len(data) {
		m.floor = nil
	}
}

// takeAuthors returns the ranks that have had output put out since the last call.
func (m *merger) takeAuthors() (procs []msg.Proc) {
	for _, s := range m.authors {
		s.isAuthor = false
		procs = append(procs, s.proc)
	}
	m.authors = m.authors[:0]
	return procs
}

func (m *merger) takeBroken() []msg.Proc {
	broken := m.broken
	m.broken = nil
	return broken
}
