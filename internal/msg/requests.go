package msg

import (
	"errors"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// A RequestID ties an [Answer] to the report that has asked for it. Each service numbers its own.
type RequestID struct {
	Service Service
	Number  uint64
}

// An Op is what a [Request] asks for.
type Op uint8

// The operations on what only the job holds: names, node attributes, and spaces other than the rank's own.
const (
	OpGet Op = iota
	OpPut
	OpGetByIndex
	OpCreateSpace
	OpDestroySpace
	OpPublish
	OpLookup
	OpUnpublish
	OpPutAttribute
	OpGetAttribute
	OpAwaitAttribute
	OpGetTopology // The node answers this one and the next itself.
	OpReinit
)

// Request passes a rank's request on. The job ends it with an [Answer] that has the same ID.
type Request struct {
	Proc
	ID       RequestID
	Op       Op
	Space    string
	kvs.Pair // for names, the service and the port
	Position int
	Tagged   bool // the rank may send other requests meanwhile
}

// Spawn asks for a new group. The job ends it with an [Answer] that has that group's number
// as its key, and the name of its space as its value.
type Spawn struct {
	Proc
	ID       RequestID
	Commands []Command
	Preput   []kvs.Pair
	Refusal  string // what the node has found wrong with it
}

// A Command is one program of a [Spawn].
type Command struct {
	Ranks int
	Args  []string
	Info  map[string]string
	Env   []string // over its parent's

	// These are what Info asks for, as the node has read it. Each is nil if it asks for nothing.
	Hosts     []spec.Host
	Dealing   *spec.Dealing
	Placement *spec.Placement
}

// Fetch asks for what a rank has put by PMIx. The job passes it on to that rank's node, which answers with [Fetched].
type Fetch struct {
	Proc
	ID  RequestID
	For int // the node that asks; the job fills it in

	OfPeer  string // the job that has the rank, if that is another
	ForPeer string // the job that asks, if that is another
}

// Fetched becomes the [Answer] to a [Fetch].
type Fetched struct {
	Fetch
	Data    []byte
	Failure string
}

// Answer ends a [Request], a [Spawn] or a [Fetch].
type Answer struct {
	Proc
	ID      RequestID
	Failure string // empty for success
	kvs.Pair
}

// The reasons for which a request fails, as ranks see them on the wire.
const (
	NoKey        = "key_not_found"
	NoSpace      = "kvs_not_found"
	NoMoreKeys   = "no_more_keyvals"
	NoService    = "service_not_found"
	ServiceTaken = "key_already_present"
	NoNameServer = "name_server_unreachable"
	PeerGone     = "peer_job_gone"
	NoRank       = "rank_not_found"
	SpaceInUse   = "kvs_belongs_to_a_group"
)

// PutFailure returns the reason for an error of [kvs.Space.Put], or "" for none.
func PutFailure(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, kvs.ErrKeyTooLong):
		return "key_too_long"
	case errors.Is(err, kvs.ErrValueTooLong):
		return "value_too_long"
	default:
		return "store_full"
	}
}

func (Request) isReport() {}
func (Spawn) isReport()   {}
func (Fetch) isReport()   {}
func (Fetched) isReport() {}
func (Fetch) isOrder()    {}
func (Answer) isOrder()   {}
