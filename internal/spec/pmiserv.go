package spec

import (
	"os"
	"time"
)

// Standalone is one job whose ranks something else starts, and which connect to a port.
type Standalone struct {
	Ranks    int
	Listener *os.File // a listening TCP socket, whose keep-alive settings find a silent peer
	Address  string   // by which ranks reach it
	Loopback bool     // it listens there only, so all ranks share a host

	Timeout        time.Duration // 0 for none
	MaxConnections int           // that have shown no ticket yet
	MaxBytes       int
	Log            Log
}

// Join is some ranks of a job that a resident server holds.
type Join struct {
	Job                string
	Size, First, Count int // see msg.Join
	Args               []string
	Env                Env
	PMIx               Offer
	Local              bool  // the server is on loopback, so all ranks share this host
	Crowded            *bool // see [Node.Crowded]

	Timeout time.Duration  // 0 for none
	Linger  *time.Duration // see [Job.Linger]
	Log     Log
}

// JobBytes is more than a job's empty space takes in a store.
const JobBytes = 256
