package protocol

// The wildcards of a receive. A user's tags are not negative.
const (
	AnySource = -1
	AnyTag    = -1 // matches only a user's tags
)

// The tags of the library's own messages.
const (
	goodbyeTag = -2 // The sender has called Close. It is a message, so that it is ordered, kept and replayed like the others.
	ClosingTag = -3 // is for the barrier in Close, which follows the goodbye.
	// AnyCollective matches the tags below it. Each kind of collective has one, so a receiver sees if the ranks disagree.
	AnyCollective = -4
)

// A Call is one send or one receive. The owner fills in Peer, Tag and Data, and leaves it alone until it is done.
// A receive that succeeds replaces those three with the message's.
type Call struct {
	Peer, Tag int
	Data      []byte

	IsDone bool
	Err    error
	OnDone func() // may be nil, and may be set while the call is under way

	isSend bool

	// These are for a send that is past the budget.
	offer     int64 // its number on the link, or 0
	isGranted bool

	// These are for a receive.
	source     int     // Peer, or the one that a record has in place of AnySource
	record     *record // that may apply to it, in a replay
	filledFrom *peer   // whose message is arriving in Data
	grantedTo  *peer   // that has been let past the budget for it
}

func (c *Call) finish(err error) {
	c.IsDone, c.Err = true, err
	if c.OnDone != nil {
		c.OnDone()
	}
}

// room returns where a message of that length goes.
func (c *Call) room(length int) (room []byte, fits bool) {
	if length <= len(c.Data) || (len(c.Data) == 0 && length <= cap(c.Data)) {
		return c.Data[:length], true
	}
	return nil, false
}

func (c *Call) takes(from, tag int) bool {
	return c.mayTakeFrom(from) && (c.Tag == tag || c.Tag == wildcardOf(tag))
}

func (c *Call) mayTakeFrom(from int) bool { return c.source == from || c.source == AnySource }

// competesWith reports whether one message could match both receives.
func (c *Call) competesWith(other *Call) bool {
	sources := c.Peer == other.Peer || c.Peer == AnySource || other.Peer == AnySource
	return sources && (c.Tag == other.Tag || c.Tag == wildcardOf(other.Tag) || other.Tag == wildcardOf(c.Tag))
}

// wildcardOf returns the wildcard that matches a tag, or the tag itself if none does.
func wildcardOf(tag int) int {
	switch {
	case tag >= 0:
		return AnyTag
	case tag < AnyCollective:
		return AnyCollective
	}
	return tag
}

// overhead is what a message counts for beyond its length, so that empty ones are bounded too.
const overhead = 64

func cost(length int) int64 { return int64(length) + overhead }
