package node

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/pmiserver/protocol"
	"github.com/muster/muster/ioloop"
)

// A rank is one process, and its descriptors.
type rank struct {
	node  *Node
	group *group
	proc  msg.Proc
	app   int
	local int // its place among the group's ranks on this node
	seat  place.Seat

	id           keeper.ID
	pid          int
	running      bool
	hasConnected bool // it has sent init, by PMI or PMIx
	ticket       int  // 0 unless it may connect to the port

	conn    *ioloop.Conn // nil while it is not connected
	session *protocol.Session
	streams []*stream
	reader  *reader // nil unless stdin is relayed to it
	screen  *stream // nil unless it has a terminal
}

// attach takes over the files, even if it fails.
func (r *rank) attach(files keeper.Files) error {
	var errs []error
	for file, fd := range files.FDs {
		var err error
		switch file := keeper.File(file); {
		case fd < 0:
		case file == keeper.PMI:
			err = r.serve(fd)
		case file == keeper.Stdin:
			r.reader, err = r.node.input.open(fd, files.Terminal)
		default:
			isScreen := file == keeper.Screen || (file == keeper.Stdout && files.Terminal && files.FDs[keeper.Screen] < 0)
			err = r.addOutput(file, fd, isScreen)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *rank) addOutput(file keeper.File, fd int, isScreen bool) error {
	kind := msg.Stderr
	if file == keeper.Stdout {
		kind = msg.Stdout
	}
	s, err := r.node.output.add(r.proc, kind, fd)
	if err != nil {
		return err
	}
	if r.streams = append(r.streams, s); isScreen {
		r.screen = s
	}
	return nil
}

// terminal returns the master of the rank's terminal, or -1.
func (r *rank) terminal() int {
	if r.screen == nil || !r.screen.open[r.screen] {
		return -1
	}
	return r.screen.fd
}

func (r *rank) serve(socket int) error {
	if r.node.groups[r.proc.Group] == nil {
		return unix.Close(socket)
	}
	conn, err := r.node.IO.Conn(socket, r)
	if err != nil {
		return errors.Join(err, unix.Close(socket))
	}
	r.connect(conn)
	return nil
}

// connect makes conn the rank's connection. Its handler must pass everything on to r.
func (r *rank) connect(conn *ioloop.Conn) {
	r.conn, r.session = conn, r.node.server.Open(r.proc, conn)
}

func (r *rank) Received(data []byte) int { return r.session.Received(data) }

func (r *rank) Closed(error) { r.disconnect() }

func (r *rank) disconnect() {
	if r.conn != nil {
		r.conn.Close()
		r.session.Close()
		r.conn, r.session = nil, nil
		if r.ticket != 0 {
			r.node.port.connected--
		}
	}
}

// hangUp disconnects the rank for good.
func (r *rank) hangUp() {
	r.disconnect()
	if r.ticket != 0 {
		r.node.port.revoke(r)
	}
	if r.reader != nil {
		r.reader.close()
		r.node.input.askIfRoom()
	}
}

// flushOutput passes on what the rank has written so far, as far as there is credit.
func (r *rank) flushOutput() {
	for _, s := range r.streams {
		s.flush()
	}
}
