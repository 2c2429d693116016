package tcplink

import (
	"container/list"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
)

const (
	// MaxHandshakes is the most handshakes that are worth having at once, since each takes memory while it lasts.
	MaxHandshakes = 512
	// handshakeTime is how long a connection has to prove itself.
	handshakeTime = 10 * time.Second
	// fairChance is how long it has when the lobby is full, if it has sent anything. Without it, a crowd of true clients
	// would push each other out.
	fairChance = 500 * time.Millisecond
)

// A Lobby holds the connections that have not yet proved themselves. They do not count against the limit on clients,
// and the oldest makes way for a new one, so that strangers cannot keep clients out.
type Lobby struct {
	listener   *net.TCPListener
	tls        *tls.Config   // tls is nil without a secret.
	handshakes chan struct{} // handshakes has an element for each goroutine that greets.

	mutex    sync.Mutex
	visitors list.List // visitors holds values of type *visitor, and the oldest is first.
}

// A visitor is a connection whose handshake is under way.
type visitor struct {
	conn    *net.TCPConn
	arrived time.Time
	evicted bool
}

// NewLobby returns a lobby for a listener from [Listen], with room for that many handshakes at once. With a nil secret it
// trusts only this user, on this host.
func NewLobby(listener *net.TCPListener, service Service, secret *trust.Secret, handshakes int) (*Lobby, error) {
	config, err := service.listeningTLS(secret)
	if err != nil {
		return nil, err
	}
	return &Lobby{listener: listener, tls: config, handshakes: make(chan struct{}, handshakes)}, nil
}

// AcceptAll returns when the listener is closed. It calls admit, from any goroutine, for each peer that it trusts.
// That peer then waits for [Welcome] or [Refused].
func (l *Lobby) AcceptAll(admit func(Connection)) {
	for {
		conn, err := l.listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // Descriptors or memory are short, and no event announces the end of that.
			time.Sleep(50 * time.Millisecond)
			continue
		}
		l.makeRoom()
		v := &visitor{conn: conn, arrived: time.Now()}
		_ = conn.SetDeadline(v.arrived.Add(handshakeTime)) // This fails only once the socket is closed.
		l.mutex.Lock()
		place := l.visitors.PushBack(v)
		l.mutex.Unlock()
		go l.attend(v, place, admit)
	}
}

// makeRoom waits until one more handshake may begin, and counts it.
func (l *Lobby) makeRoom() {
	for len(l.handshakes) == cap(l.handshakes) {
		wait := l.evictOldest()
		if wait == 0 {
			break
		}
		select {
		case l.handshakes <- struct{}{}:
			return
		case <-time.After(wait):
		}
	}
	l.handshakes <- struct{}{}
}

// evictOldest ends the oldest handshake, unless one is ending already. If it is too early for that, it returns by how much.
func (l *Lobby) evictOldest() time.Duration {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.visitors.Len() < cap(l.handshakes) {
		return 0
	}
	oldest := l.visitors.Front().Value.(*visitor)
	if wait := fairChance - time.Since(oldest.arrived); wait > 0 && hasSpoken(oldest.conn) {
		return wait
	}
	oldest.evicted = true
	_ = oldest.conn.SetDeadline(time.Now()) // This ends its handshake.
	return 0
}

func (l *Lobby) attend(v *visitor, place *list.Element, admit func(Connection)) {
	peer := greet(v.conn, l.tls)
	l.mutex.Lock()
	l.visitors.Remove(place)
	l.mutex.Unlock()
	if peer.Link != nil && !v.evicted {
		_ = v.conn.SetDeadline(time.Time{}) // This fails only once the socket is closed.
		admit(peer)
	} else {
		_ = v.conn.Close() // A true client tries again.
	}
	<-l.handshakes
}

func hasSpoken(conn *net.TCPConn) bool {
	received, err := sys.BytesReceived(conn)
	return err != nil || received > 0
}
