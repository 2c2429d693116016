package job

import (
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// fetches gets a node what a rank has put by PMIx, from the node of that rank or from the other job that has it.
//
// Invariant: each request is answered, even if the rank or its job ends first.
type fetches struct {
	nodes  *nodeTable
	roster *roster
	post   *post

	atNodes map[*rank][]msg.Fetch // have been passed on to the node of that rank, and not answered
	atPeers []msg.Fetch           // likewise, to other jobs
}

func (f *fetches) fromNode(n *node, request msg.Fetch) {
	request.For, request.ForPeer = n.index, ""
	switch {
	case request.OfPeer == "":
		f.passToNode(request)
	case f.post.isOpen:
		f.atPeers = append(f.atPeers, request)
		f.post.send(msg.Letter{To: request.OfPeer, Fetch: &request})
	default:
		f.answer(msg.Fetched{Fetch: request, Failure: msg.NoNameServer})
	}
}

func (f *fetches) fromPeer(peer string, request msg.Fetch) {
	request.ForPeer = peer
	f.passToNode(request)
}

func (f *fetches) passToNode(request msg.Fetch) {
	if r := f.roster.find(request.Proc); r != nil && !r.ended {
		f.atNodes[r] = append(f.atNodes[r], request)
		f.nodes.order(r.node(), request)
	} else {
		f.answer(msg.Fetched{Fetch: request, Failure: msg.NoRank})
	}
}

func (f *fetches) answeredByNode(report msg.Fetched) {
	if r := f.roster.find(report.Proc); len(f.atNodes[r]) > 0 {
		f.atNodes[r] = slices.DeleteFunc(f.atNodes[r], func(request msg.Fetch) bool { return request == report.Fetch })
	}
	f.answer(report)
}

func (f *fetches) answeredByPeer(peer string, report msg.Fetched) {
	report.ForPeer = ""
	if at := slices.Index(f.atPeers, report.Fetch); at >= 0 && report.OfPeer == peer {
		f.atPeers = slices.Delete(f.atPeers, at, at+1)
		f.answer(report)
	}
}

func (f *fetches) answer(report msg.Fetched) {
	if report.ForPeer != "" {
		f.post.send(msg.Letter{To: report.ForPeer, Fetched: &report})
	} else if report.For >= 0 && report.For < len(f.nodes.all) {
		f.nodes.order(f.nodes.all[report.For], msg.Answer{ID: report.ID, Failure: report.Failure, Pair: kvs.Pair{Value: string(report.Data)}})
	}
}

// rankEnded refuses what libpmix would wait for for ever, since the rank has not put it.
func (f *fetches) rankEnded(r *rank) {
	if r.state != finalized || r.node().stage == gone {
		for _, request := range f.atNodes[r] {
			f.answer(msg.Fetched{Fetch: request, Failure: msg.NoRank})
		}
	}
	delete(f.atNodes, r)
}

// refuseAtPeers is for jobs that can no longer answer.
func (f *fetches) refuseAtPeers(isGone func(peer string) bool) {
	for _, request := range slices.Clone(f.atPeers) {
		if isGone(request.OfPeer) {
			f.answeredByPeer(request.OfPeer, msg.Fetched{Fetch: request, Failure: msg.PeerGone})
		}
	}
}
