package job

import (
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// nameTable is the one space of the store for names.
const nameTable = "names"

// serve answers a request for what only the job holds.
func (j *Job) serve(node int, request msg.Request) {
	answer := msg.Answer{Proc: request.Proc, ID: request.ID}
	switch request.Op {
	case msg.OpPutAttribute, msg.OpGetAttribute, msg.OpAwaitAttribute:
		j.serveAttribute(request)
		return
	case msg.OpCreateSpace:
		answer.Value, answer.Failure = j.createSpace()
	case msg.OpPublish, msg.OpLookup, msg.OpUnpublish:
		answer.Value, answer.Failure = j.serveName(request)
	default:
		answer.Pair, answer.Failure = j.serveSpace(request)
	}
	j.order(node, answer)
}

func (j *Job) createSpace() (name, failure string) {
	j.creations++
	name = j.name + "_c" + strconv.Itoa(j.creations)
	if _, err := j.store.Create(name); err != nil {
		return "", msg.PutFailure(err)
	}
	j.created[name] = true
	return name, ""
}

func (j *Job) serveSpace(request msg.Request) (pair kvs.Pair, failure string) {
	space := j.store.Space(request.Space)
	if space == nil {
		return pair, msg.NoSpace
	}
	var found bool
	switch request.Op {
	case msg.OpPut:
		return pair, msg.PutFailure(space.Set(request.Pair))
	case msg.OpGet:
		if pair.Value, found = space.Get([]byte(request.Key)); !found {
			return pair, msg.NoKey
		}
	case msg.OpGetByIndex:
		if pair, found = space.At(request.Position); !found {
			return pair, msg.NoMoreKeys
		}
	case msg.OpDestroySpace:
		if !j.created[request.Space] {
			return pair, msg.SpaceInUse
		}
		delete(j.created, request.Space)
		j.store.Destroy(request.Space)
	}
	return pair, ""
}

func (j *Job) serveName(request msg.Request) (port, failure string) {
	names := j.names.Space(nameTable)
	if names == nil {
		var err error
		if names, err = j.names.Create(nameTable); err != nil {
			return "", msg.PutFailure(err)
		}
	}
	port, published := names.Get([]byte(request.Key))
	switch {
	case request.Op == msg.OpPublish && published:
		return "", msg.ServiceTaken
	case request.Op == msg.OpPublish:
		return "", msg.PutFailure(names.Set(request.Pair))
	case !published:
		return "", msg.NoService
	case request.Op == msg.OpUnpublish:
		names.Delete([]byte(request.Key))
	}
	return port, ""
}
