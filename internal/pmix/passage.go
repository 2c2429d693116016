package pmix

import (
	"io"
	"sync"
)

// acceptanceSize is that of libpmix's answer to a greeting: a status and the client's number, with no header.
const acceptanceSize = 8

// A passage carries the bytes of one connection between a rank and the helper. For most it only copies them. It looks
// into the messages to widen the scope of commits (scope.go), or to repeat the gets of PMIx 3 (repeat.go).
type passage struct {
	rank, helper io.ReadWriteCloser
	widens       bool
	repeater     *getRepeater // nil unless the rank needs it
	sending      sync.Mutex   // is held for each message to the helper, since a repeat may meet a request
}

// carry returns when either end has closed, and closes the other, which is how that one learns of any error.
func (p *passage) carry() {
	greeting, err := readGreeting(p.rank)
	if err == nil && packsAsPMIx3(&greeting) {
		p.repeater = newGetRepeater()
	}
	var replies sync.WaitGroup
	replies.Go(func() {
		_ = p.carryReplies()
		_ = p.rank.Close()
	})
	if err == nil && p.send(&greeting) == nil {
		_ = p.carryRequests()
	}
	_ = p.helper.Close()
	replies.Wait()
}

func (p *passage) carryRequests() error {
	if !p.widens && p.repeater == nil {
		return copyAll(p.helper, p.rank)
	}
	for {
		request, err := readMessage(p.rank)
		if err != nil {
			return err
		}
		if p.widens {
			widenScope(&request)
		}
		if p.repeater != nil {
			p.repeater.remember(&request)
		}
		if err := p.send(&request); err != nil {
			return err
		}
	}
}

func (p *passage) carryReplies() error {
	if p.repeater == nil {
		return copyAll(p.rank, p.helper)
	}
	if err := copyAll(p.rank, io.LimitReader(p.helper, acceptanceSize)); err != nil {
		return err
	}
	for {
		reply, err := readMessage(p.helper)
		if err != nil {
			return err
		}
		if err := p.passOnOrRepeat(&reply); err != nil {
			return err
		}
	}
}

func (p *passage) passOnOrRepeat(reply *message) error {
	get, found := p.repeater.toRepeat(reply)
	if !found {
		return reply.writeTo(p.rank)
	}
	if err := reply.writeTo(io.Discard); err != nil {
		return err
	}
	return p.send(&get)
}

func (p *passage) send(request *message) error {
	p.sending.Lock()
	defer p.sending.Unlock()
	return request.writeTo(p.helper)
}

func copyAll(to io.Writer, from io.Reader) error {
	// Hiding the types keeps io from splicing, which would take two more descriptors each way.
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 8<<10))
	return err
}
