package pmix

import (
	"bytes"
	"sync"
)

// When libpmix 4 or 5 has to wait for the data that a client asks for, as it does for a rank of another group on another
// host, it packs the reply in its own format and not in the client's (pmix_pending_resolve in pmix_server_get.c). PMIx 3,
// which Open MPI 4.1 has built in, cannot read that. Asked again, libpmix has the data at hand and packs it right. So the
// relay sends each get of such a client twice, and passes on only the second reply.

// mostRepeats bounds the gets that are remembered for one client. Open MPI has one under way for each of its threads.
const mostRepeats = 256

// In PMIx 3, a value follows a count of 1.
var (
	getCommand    = []byte{0, 0, 0, 1, 4}
	successStatus = []byte{0, 0, 0, 1, 0, 0, 0, 0}
)

// packsAsPMIx3 looks in a client's greeting for the name of that format. A chance match does no harm, since the
// requests of a later format never look like getCommand.
func packsAsPMIx3(greeting *message) bool {
	return bytes.Contains(greeting.body(), []byte("\x00v3\x00"))
}

// A getRepeater remembers the gets that await their first reply. It is safe for concurrent use.
type getRepeater struct {
	mutex sync.Mutex
	gets  map[uint32]message // by tag
}

func newGetRepeater() *getRepeater { return &getRepeater{gets: map[uint32]message{}} }

// remember takes note of a request if it is a get. It must be called before the request is sent.
func (r *getRepeater) remember(request *message) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if bytes.HasPrefix(request.body(), getCommand) && request.isWhole() && len(r.gets) < mostRepeats {
		r.gets[request.tag()] = *request
	}
}

// toRepeat returns the get that is to be sent again in place of passing a reply on, if there is one.
// A get that has failed is not repeated, since its client has already waited as long as it wanted to.
func (r *getRepeater) toRepeat(reply *message) (get message, found bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	get, found = r.gets[reply.tag()]
	delete(r.gets, reply.tag())
	return get, found && bytes.HasPrefix(reply.body(), successStatus)
}
