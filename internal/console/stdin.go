package console

import (
	"fmt"

	"github.com/muster/muster/internal/loop"
)

// An InputKind says what can be done about input that has been read and was not needed.
type InputKind uint8

// The kinds.
const (
	PipeInput     InputKind = iota // It goes to the next attempt, or else it is lost.
	FileInput                      // It is left for the caller, and each attempt reads from the start.
	TerminalInput                  // It was typed for the rank that got it.
)

// Input is mpiexec's own stdin.
type Input interface {
	Kind() InputKind
	// Read calls done on the loop, some time later. One read is under way at a time. Only a file heeds the offset, which
	// counts from where it stood at the start; and reading does not move it.
	Read(offset int, done func(Piece))
	// LeaveAt moves a file to such an offset.
	LeaveAt(offset int)
	// TakeKeys says whether a rank that has a terminal of its own is to get each key as it is typed.
	TakeKeys(isWanted bool)
}

// A Piece is what one read has brought.
type Piece struct {
	Data  []byte // Data is empty at the end of the input.
	Limit int    // Limit is the most that the read could have brought, or 0 for a piece that is passed on again.
	// IsOffer comes in place of data, the first time that a line is typed. The line is left, since it may be meant for the shell.
	IsOffer bool
	// Take is set if the data is only lent, and is still in the pipe. It takes that many of its bytes out, and does not block.
	Take func(count int)
}

// Stdin passes mpiexec's stdin on for ranks that cannot inherit it, a piece each time it is asked to.
//
// Invariant: each byte that it has taken from a pipe has been read by a rank, is kept, or has been named in a line.
type Stdin struct {
	loop    loop.Loop
	input   Input
	deliver func(Piece)
	say     func(line string)

	// Offsets count from the start of this attempt's input.
	read      int      // read is how far some rank is known to have got.
	delivered int      // delivered is how much has been passed on.
	unread    [][]byte // unread has the bytes of a pipe between those two.
	lent      Piece    // lent is the piece that was read last, if that is still in the pipe.
	ahead     []Piece  // These are to be passed on before anything more is read.

	isWanted  bool // Ask has been called, and no piece has been delivered since.
	isReading bool
	attempt   int
	hasKeys   bool // The keyboard is to be taken whenever mpiexec runs.
	keysGone  bool // It is not to be taken again in this attempt.
}

// NewStdin returns a Stdin that has read nothing. It never calls deliver from within Ask.
func NewStdin(l loop.Loop, input Input, deliver func(Piece), say func(line string)) *Stdin {
	return &Stdin{loop: l, input: input, deliver: deliver, say: say}
}

// Ask has one more piece delivered.
func (s *Stdin) Ask() {
	s.hasKeys = !s.keysGone
	s.Resume()
	s.isWanted = true
	s.loop.Defer(s.proceed)
}

func (s *Stdin) proceed() {
	switch {
	case !s.isWanted:
	case len(s.ahead) > 0:
		piece := s.ahead[0]
		s.ahead = s.ahead[1:]
		s.isWanted = false
		s.delivered += len(piece.Data)
		if s.input.Kind() == PipeInput && len(piece.Data) > 0 {
			s.unread = append(s.unread, piece.Data)
		}
		s.deliver(piece)
	case !s.isReading:
		s.isReading = true
		s.endLoan(0)
		attempt := s.attempt
		s.input.Read(s.delivered, func(piece Piece) {
			s.isReading, s.lent = false, piece
			if attempt == s.attempt || s.input.Kind() != FileInput {
				s.ahead = append(s.ahead, piece)
			}
			s.proceed()
		})
	}
}

// endLoan takes the lent piece out of the pipe, but for as much of its end as no rank has read. It returns how much it has left.
func (s *Stdin) endLoan(unread int) (left int) {
	if s.lent.Take != nil {
		left = min(unread, len(s.lent.Data))
		s.lent.Take(len(s.lent.Data) - left)
	}
	s.lent = Piece{}
	return left
}

// NoteRead takes how many bytes some rank of this attempt is known to have read.
func (s *Stdin) NoteRead(bytes int) {
	for s.read < bytes && len(s.unread) > 0 {
		step := min(bytes-s.read, len(s.unread[0]))
		s.read += step
		s.unread[0] = s.unread[0][step:]
		if len(s.unread[0]) == 0 {
			s.unread = s.unread[1:]
		}
	}
	s.read = max(s.read, bytes)
}

// Restart prepares for another attempt. That reads a file from the start, and a pipe from where the last one has stopped.
// If a lost rank may have read further, the bytes in doubt are dropped, since no rank is to get any twice.
func (s *Stdin) Restart(isUnsure bool) {
	var again []Piece
	switch {
	case s.input.Kind() == FileInput:
		s.ahead = nil
		s.input.LeaveAt(0)
	case isUnsure && len(s.unread) > 0:
		s.say(fmt.Sprintf("dropped %d bytes of stdin that a lost rank may not have read", s.delivered-s.read))
	default:
		for _, data := range s.unread {
			again = append(again, Piece{Data: data})
		}
	}
	s.ahead = append(again, s.ahead...)
	s.read, s.delivered, s.unread = 0, 0, nil
	s.isWanted, s.keysGone = false, false
	s.attempt++
}

// GiveBack is for the end of the job. It leaves a file where the ranks have stopped reading, and owns up to the rest of a pipe.
func (s *Stdin) GiveBack(isUnsure bool) {
	s.isWanted = false
	if s.input.Kind() == FileInput && s.delivered > 0 {
		s.input.LeaveAt(s.read)
	}
	if s.input.Kind() != PipeInput {
		return
	}
	lost := 0
	for _, data := range s.unread {
		lost += len(data)
	}
	for _, piece := range s.ahead {
		lost += len(piece.Data)
	}
	s.unread, s.ahead = nil, nil
	lost -= s.endLoan(lost)
	if lost > 0 && isUnsure {
		s.say(fmt.Sprintf("dropped %d bytes of stdin that a lost rank may not have read", lost))
	} else if lost > 0 {
		s.say(fmt.Sprintf("dropped %d bytes of stdin that no rank has read; -stdin none leaves a pipe alone", lost))
	}
}

// Suspend leaves the terminal as it was found. The caller calls it before it exits, too.
func (s *Stdin) Suspend() { s.input.TakeKeys(false) }

// Resume undoes Suspend.
func (s *Stdin) Resume() { s.input.TakeKeys(s.hasKeys) }

// ReleaseKeys is Suspend for the rest of the attempt.
func (s *Stdin) ReleaseKeys() {
	s.hasKeys, s.keysGone = false, true
	s.Suspend()
}
