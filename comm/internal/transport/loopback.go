package transport

// loopback is the link of a rank to itself. Whoever writes to it is awake, so it wakes nobody.
type loopback struct {
	in     ringReader
	out    ringWriter
	isFull bool
}

// NewLoopback returns a link that reads what it has been given.
func NewLoopback() Link {
	r := ringIn(make([]byte, ringHeaderSize+largestRing))
	return &loopback{in: ringReader{ring: r}, out: ringWriter{ring: r}}
}

func (l *loopback) Write(head, body []byte) int {
	n := l.out.write(head, body)
	l.isFull = n < len(head)+len(body)
	return n
}

func (l *loopback) Read(into []byte) (int, error) {
	n := copy(into, l.in.peek(1))
	l.Discard(n)
	return n, nil
}

func (l *loopback) Peek(int) []byte    { return l.in.peek(1) }
func (l *loopback) Discard(length int) { l.in.discard(length) }

func (l *loopback) IsReady() bool   { return l.isFull || l.in.hasInput() }
func (*loopback) Arm()              {}
func (*loopback) Woken()            {}
func (*loopback) NeedsPoller() bool { return false }
func (*loopback) Close()            {}
