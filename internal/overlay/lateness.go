package overlay

import "time"

// A lateness tells how much older than usual the messages may be that a process has just read. After a stall they have waited
// in its socket, and so do not show that their sender is still there.
//
// The socket may be read only after the timer that ends a stall, so what one beat finds can be as old as the beat before last.
type lateness struct {
	lastBeat, beatBefore time.Time
}

func newLateness(now time.Time) lateness { return lateness{now, now} }

// oldest returns the most that a message may have waited which is read now.
func (l *lateness) oldest(now time.Time) time.Duration { return now.Sub(l.beatBefore) }

// atBeat is called once in each period.
func (l *lateness) atBeat(now time.Time, period time.Duration) time.Duration {
	late := l.oldest(now) - 2*period
	l.beatBefore, l.lastBeat = l.lastBeat, now
	return max(late, 0)
}
