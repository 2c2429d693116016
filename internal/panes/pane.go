package panes

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"time"

	"github.com/muster/muster/internal/sys"
)

// An Event is a message of a viewer, in JSON. It has either keys, or the rest. The other direction is plain bytes to show.
type Event struct {
	Keys []byte `json:",omitempty"`
	Size Size   `json:",omitzero"`
	Term string `json:",omitempty"`
}

// A Pane is mpiexec's connection to one viewer.
type Pane struct {
	// These say how the pane was when [Open] returned.
	Size       Size
	Term       string
	TypedAhead []byte

	conn   *net.UnixConn
	events chan Event
}

var errNoViewer = errors.New("a new pane has not connected to mpiexec; the tmux server must run as the same user, " +
	"and see the same files and network namespace")

// accept returns the pane whose viewer connects next. An abstract socket has no permissions, so it checks the peer's user.
func accept(listener *net.UnixListener) (*Pane, error) {
	if err := listener.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, errNoViewer
		} else if err != nil {
			return nil, err
		}
		if _, err := sys.OnDescriptor(conn, sys.OwnUsersPeer); err != nil {
			_ = conn.Close() // Nothing has been written.
			continue
		}
		p := &Pane{conn: conn, events: make(chan Event)}
		go p.read()
		return p, p.awaitGreeting()
	}
}

func (p *Pane) read() {
	defer close(p.events)
	decoder := json.NewDecoder(p.conn)
	for {
		var event Event
		if decoder.Decode(&event) != nil {
			return
		}
		p.events <- event
	}
}

// awaitGreeting takes the first event, which has the size.
func (p *Pane) awaitGreeting() error {
	if hasCome := p.takeEvent(time.Now().Add(patience)); !hasCome {
		return errNoViewer
	}
	return nil
}

func (p *Pane) awaitSize(size Size, deadline time.Time) {
	for hasCome := true; hasCome && p.Size != size; {
		hasCome = p.takeEvent(deadline)
	}
}

func (p *Pane) takeEvent(deadline time.Time) (hasCome bool) {
	var event Event
	select {
	case event, hasCome = <-p.events:
	case <-time.After(time.Until(deadline)):
	}
	if event.Keys != nil {
		p.TypedAhead = append(p.TypedAhead, event.Keys...)
	} else if hasCome {
		p.Size, p.Term = event.Size, event.Term
	}
	return hasCome
}

// Events has those that follow [Open]. It is closed when the pane is.
func (p *Pane) Events() <-chan Event { return p.events }

// Write shows bytes as they are. It never fails, since Events tells of a pane that is gone.
func (p *Pane) Write(data []byte) (int, error) {
	_, _ = p.conn.Write(data)
	return len(data), nil
}

// hangUp has the viewer end once it has shown everything. At the deadline, it counts as gone.
func (p *Pane) hangUp(deadline time.Time) {
	_ = errors.Join(p.conn.SetDeadline(deadline), p.conn.CloseWrite()) // It may be gone already.
}

func (p *Pane) awaitEnd() {
	for isOpen := true; isOpen; {
		_, isOpen = <-p.events
	}
	_ = p.conn.Close() // Nothing is left to send.
}
