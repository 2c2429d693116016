package protocol

import "slices"

// An offer is a message that waits at its sender because it is past the budget. A receive that could take it grants it, so a
// full inbox never holds up a receive. Each receive has one grant out at a time, which bounds what passes the budget.
type offer struct {
	from   *peer
	number int64
	tag    int
	// isResend marks a message that may have passed the budget once before, for a receive that a replay does not repeat.
	// It stands in the way of all later ones, so any receive from that peer grants it.
	isResend bool
}

func (r *receiver) offered(o offer) {
	p := o.from
	if p.link.creditTold != p.in.taken {
		p.in.tellCredit(p.link)
	}
	p.link.openOffers++
	r.offers = append(r.offers, o)
	r.grantOffers()
}

func (r *receiver) withdrawn(p *peer, number int64) {
	if at := slices.IndexFunc(r.offers, func(o offer) bool { return o.from == p && o.number == number }); at >= 0 {
		r.removeOffer(at)
	}
	r.forgetGrantsTo(p) // One may have crossed this.
	r.grantOffers()
}

func (r *receiver) removeOffer(at int) offer {
	o := r.offers[at]
	r.offers = slices.Delete(r.offers, at, at+1)
	o.from.link.openOffers--
	return o
}

func (r *receiver) grantOffers() {
	for r.engine.isClosing && len(r.offers) > 0 { // Their senders would otherwise wait for ever.
		r.grant(0)
	}
	if len(r.offers) == 0 {
		return
	}
	isLive := r.engine.isLive()
	for _, c := range r.waiting {
		if c.grantedTo != nil || c.filledFrom != nil {
			continue
		}
		at := slices.IndexFunc(r.offers, func(o offer) bool {
			return c.takes(o.from.rank, o.tag) || (c.mayTakeFrom(o.from.rank) && (o.isResend || !isLive))
		})
		if at >= 0 {
			c.grantedTo = r.grant(at)
			r.grants++
		}
	}
}

func (r *receiver) grant(at int) *peer {
	o := r.removeOffer(at)
	o.from.link.owedGrants++
	o.from.link.queue(frame{kind: grantFrame, a: o.number})
	o.from.out.flush()
	return o.from
}

func (r *receiver) forgetGrant(c *Call) {
	if c.grantedTo != nil {
		c.grantedTo = nil
		r.grants--
	}
}

// forgetGrantsTo lets receives grant again. The message that they have granted may have gone to another, or not come at all.
func (r *receiver) forgetGrantsTo(p *peer) {
	if r.grants == 0 {
		return
	}
	for _, c := range r.waiting {
		if c.grantedTo == p {
			r.forgetGrant(c)
		}
	}
}
