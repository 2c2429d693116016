package resident

import (
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/names"
)

// A publisher is the connection of one job that keeps its names here. They last as long as it does.
type publisher struct {
	names *names.Publisher
	link  *link.Link
}

// Received is part of [link.Handler].
func (p publisher) Received(message any) {
	if request, isRequest := message.(msg.Request); isRequest {
		p.link.Send(p.names.Serve(request))
	} else {
		p.link.Close()
	}
}

// Closed is part of [link.Handler].
func (p publisher) Closed(error) { p.names.Close() }
