package job

import "github.com/muster/muster/internal/msg"

// A post sends an attempt's letters to other jobs.
type post struct {
	step        *step
	address     string // the attempt's PMIx namespace
	isOpen      bool   // There is a name server.
	isAnnounced bool
}

// announce makes the attempt known to the name server, before any of its ranks can have told another job of it.
func (p *post) announce() {
	if !p.isAnnounced {
		p.isAnnounced = true
		p.send(msg.Letter{})
	}
}

func (p *post) send(letter msg.Letter) {
	if p.isOpen {
		letter.From = p.address
		p.step.effects.Letters = append(p.step.effects.Letters, letter)
	}
}
