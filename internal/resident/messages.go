package resident

import (
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/tcplink"
)

// A client's first message says what its connection is for: a [Join], [UseNames], or one of the other requests here.
// Such a request gets one reply, which may be [tcplink.Refused], and the connection ends.

// Messages returns an empty one of each type that passes between a resident server and its clients.
func Messages() []any {
	return append(msg.Messages(),
		tcplink.Welcome{}, tcplink.Refused{}, Join{}, Admitted{}, Held{}, Late{}, Ended{}, UseNames{}, EndAttempt{}, msg.Letter{},
		Put{}, Get{}, Delete{}, Arrive{}, Result{}, List{}, Listing{}, Survey{}, ServerStatus{})
}

// Join is the first message of a node that dials its job. The answer is [Admitted], [Late] or [tcplink.Refused], and any
// number of [Held] may come before it. A server that hangs up before its answer is ending, and the node is to dial the next.
type Join struct {
	Job string
	job.JoinRequest
	Age time.Duration // Age is how long ago the node began to dial.
}

// Admitted says that a node is part of its job. A [msg.Launch] follows.
type Admitted struct{}

// Held says why a node's job cannot begin yet.
type Held struct {
	Cause string
}

// Late tells a node that its job has failed before it came.
type Late struct {
	job.Verdict
}

// Ended brings the job's verdict to a node that has asked for it.
type Ended struct {
	job.Verdict
}

// UseNames opens a connection on which each [msg.Request] for a name gets its [msg.Answer]. The names last as long as it does.
// It also carries each [msg.Letter] from and to the job.
type UseNames struct{}

// EndAttempt takes back a job's names and its address, as the end of its connection would.
type EndAttempt struct{}

// Put writes a key, and makes its space if need be. The reply is a [Result].
type Put struct {
	Space, Key, Value string
}

// Get reads a key. The reply is a [Result].
type Get struct {
	Space, Key string
	Wait       bool // Wait holds the reply back until the key is there.
}

// Delete removes a key. The reply is a [Result].
type Delete struct {
	Space, Key string
	Whole      bool // Whole removes every key of the space.
}

// Arrive waits in a named barrier until Count clients do. The reply is a [Result].
type Arrive struct {
	Barrier string
	Count   int
}

// Result says that a request has been carried out.
type Result struct {
	Value   string
	Missing bool // Missing says that the key of a Get is not there.
}

// List asks for the pairs of a space, or for the names of the spaces if Space is empty. The reply is a [Listing].
type List struct {
	Space string
}

// Listing is in byte order of the keys.
type Listing struct {
	Keys   []string
	Values []string // Values is empty for a list of spaces.
}

// Survey asks for a [ServerStatus].
type Survey struct{}
