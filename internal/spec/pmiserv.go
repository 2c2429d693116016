package spec

import (
	"os"
	"time"
)

// Standalone is one job whose ranks something else starts, and which connect to a port.
type Standalone struct {
	Ranks    int
	Listener *os.File // Listener is a listening TCP socket, whose keep-alive settings find a silent peer.
	Address  string   // Address is where ranks reach the listener.
	Loopback bool     // It listens on loopback only, so all ranks share a host.

	Timeout        time.Duration // Timeout is 0 for no limit.
	MaxConnections int           // MaxConnections bounds the connections that have not yet shown a ticket.
	MaxBytes       int
	Log            Log
}

// Join is some ranks of a job that a resident server holds.
type Join struct {
	Job      string
	Args     []string
	Env      Env
	PMIx     Offer
	Local    bool  // The server is on loopback, so all ranks share this host.
	Crowded  *bool // See [Node.Crowded].
	NoTuning bool  // See [Node.NoTuning].

	Timeout time.Duration  // Timeout is 0 for no limit.
	Linger  *time.Duration // See [Job.Linger].
	Log     Log
}

// JobBytes is an upper bound on what a job's empty key-value space takes in a store.
const JobBytes = 256
