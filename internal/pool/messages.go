// Package pool lets many jobs share one set of hosts. A [Server] has the agents and the [ledger.Ledger]. Each job is an ordinary
// mpiexec in a process of its own, with a [Client].
//
// To a job the pool is one more launcher. The job asks for slots, waits, and then runs on a host list that is made of what it has got.
// It forks the ranks of its own host itself. For each other host it has a channel on its one link to the server, which passes the
// orders and reports of that node on. The server decides nothing about a job.
//
// A lease ends with the link, however that ends. The job's keepers hold the link open, and an abandoned node still reports its end,
// so a slot is free only when its ranks are gone.
package pool

import (
	"bufio"
	"io"
	"os"
	"syscall"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// linkTypes returns what the link between a job and its pool carries. The messages of a channel are those of an agent's link.
func linkTypes() link.Types {
	return link.NewTypes(append(overlay.Messages(),
		Hello{}, Welcome{}, Ask{}, Granted{}, Refused{}, Why{}, Because{}, GiveBack{}, Signalled{}, Ended{}, Channel{}, Reach{})...)
}

// openLink reads ahead, since a job's messages are small and come in bursts. The socket is in non-blocking mode.
func openLink(socket *os.File) (*link.Link, error) {
	polled := sys.Polled(socket)
	return link.Open(struct {
		io.Reader
		io.WriteCloser
	}{bufio.NewReader(polled), polled})
}

// Hello is a job's first message.
type Hello struct {
	Parent ledger.ID // the lease of the job whose rank has started this one, or 0
	Stderr string    // tells that file from others
}

// Welcome answers it.
type Welcome struct {
	spec.Pool         // has only the hosts that the job can use
	Offers    []Offer // for each of those
	Size      int     // how many hosts the ledger has
	Lost      []string
	// OutOfReach is the pool's own host, if it has slots and the job has been started on another.
	OutOfReach string
}

// An Offer is what the ledger and the survey know of a host.
type Offer struct {
	Number int // in the ledger
	overlay.Surveyed
}

// Ask is answered by [Granted] or [Refused]. A job's first is for itself, and any later one for a spawn. Only the first may
// have to wait, and only for a job with no parent.
type Ask struct {
	Request ledger.Request
	Command []string
}

// Granted ends a wait.
type Granted struct {
	ID    ledger.ID
	Grant ledger.Grant
	// IsShared says that too few slots were free for one who cannot wait. The holdings are then its parent's.
	IsShared bool
}

// Refused ends a wait. With no cause, the pool is stopping, and has told the user so.
type Refused struct {
	Cause  string
	Status int
}

func (r Refused) Error() string { return r.Cause }

// Why asks what the job is waiting for.
type Why struct{}

// Because answers it, unless the wait is over.
type Because struct{ Text string }

// GiveBack ends the lease of a spawned group.
type GiveBack struct{ ID ledger.ID }

// Signalled passes on a signal that the pool has had.
type Signalled struct{ Signal syscall.Signal }

// Ended says that the job is over, though its process may still be writing output.
type Ended struct{ Status int }

// A Channel says which of a job's channels the messages after it belong to, unless they are of this package.
type Channel struct{ Number int }

// Reach is the first message of a channel. The last from the job is [msg.Abandon], unless the channel has ended by the
// [msg.Done] of its node, or by [overlay.AgentLost].
type Reach struct {
	Host        string
	IsLocalStep bool // The channel gets no node. See [overlay.StartAgent].
}

// A channelLink is a link that carries channels. It sends a [Channel] only when that changes.
type channelLink struct {
	*link.Link
	broadcast     link.Broadcast
	sendingTo     int
	receivingFrom int
}

func (l *channelLink) sendOn(channel int, message any) {
	if channel != l.sendingTo {
		l.sendingTo = channel
		l.Send(Channel{Number: channel})
	}
	l.broadcast.Send(l.Link, message)
}
