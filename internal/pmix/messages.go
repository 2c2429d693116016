package pmix

import (
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
)

// HelperTypes returns what the link between a node and its helper carries: the messages here, and the reports and orders
// that the node hands on.
func HelperTypes() link.Types {
	return link.NewTypes(append(msg.Messages(), Register{}, Registered{}, Sync{})...)
}

// Register makes a group known to the helper, which answers with [Registered] if it serves any of its ranks.
type Register struct {
	Group      int
	Namespace  string // the group's
	Size       int
	Universe   int
	Map        string  // see [msg.Launch]
	HostNames  string  // likewise
	Ranks      []int   // that this helper serves
	CPUs       [][]int // for each of Ranks, those that it is bound to, if it is
	Apps       []RegisteredApp
	Spawner    *msg.Proc
	ParentPort string // at which a spawned group connects to its parents
	Crowded    bool
	ByNode     bool
}

// A RegisteredApp is one program of a [Register].
type RegisteredApp struct {
	Size    int
	Dir     string // as in [spec.App]
	Command string // its words, with spaces between
}

// Registered says that the group's ranks may connect.
type Registered struct {
	Port int // of libpmix, on loopback
}

// Sync is sent by the helper, and sent back by its node once that has had all that came before it. The helper lets
// a rank go on only then, so what it has reported of the rank is ahead of the rank's exit.
type Sync struct{}
