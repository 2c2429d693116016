package resident

import (
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/names"
)

// A publisher is the connection of one job that keeps its names here. They last as long as it does. The server also carries
// the letters between such jobs, and reads nothing of them but the addresses.
//
// Invariant: a job that has written to another, or has heard from it, is told when that is gone.
type publisher struct {
	names     *names.Publisher
	link      *link.Link
	byAddress map[string]*publisher // the server's

	address        string // is empty until the job's first letter
	correspondents map[*publisher]bool
}

func (s *Server) newPublisher(l *link.Link) *publisher {
	return &publisher{names: s.names.NewPublisher(), link: l, byAddress: s.publishers, correspondents: map[*publisher]bool{}}
}

// Received is part of [link.Handler].
func (p *publisher) Received(message any) {
	switch message := message.(type) {
	case msg.Request:
		p.link.Send(p.names.Serve(message))
	case msg.Letter:
		p.carry(message)
	case EndAttempt:
		p.leave()
	default:
		p.link.Close()
	}
}

func (p *publisher) carry(letter msg.Letter) {
	if p.address == "" && letter.From != "" && len(letter.From) <= maxName && p.byAddress[letter.From] == nil {
		p.address = letter.From
		p.byAddress[p.address] = p
	}
	switch addressee := p.byAddress[letter.To]; {
	case p.address == "" || letter.From != p.address:
		p.link.Close()
	case letter.To == "":
	case addressee == nil:
		p.link.Send(msg.Letter{From: letter.To, To: p.address, IsGone: true})
	default:
		p.correspondents[addressee], addressee.correspondents[p] = true, true
		addressee.link.Send(letter)
	}
}

// Closed is part of [link.Handler].
func (p *publisher) Closed(error) { p.leave() }

func (p *publisher) leave() {
	p.names.Close()
	if p.address == "" {
		return
	}
	p.names.ClosePorts()
	for other := range p.correspondents {
		delete(other.correspondents, p)
		other.link.Send(msg.Letter{From: p.address, To: other.address, IsGone: true})
	}
	clear(p.correspondents)
	delete(p.byAddress, p.address)
	p.address = ""
}
