package transport

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
)

// An Identity is one process of one rank.
type Identity struct {
	Rank  int
	Start int // 0 for the rank's first
}

// An Address is all that it takes to reach a rank. Its key is a secret of the job.
type Address struct {
	Node   int
	Key    []byte
	Socket string       // abstract, for the ranks of its node
	Port   uint16       `json:",omitempty"`
	Hosts  []netip.Addr `json:",omitempty"`
}

// maxHosts keeps an address within the 1,024 bytes of a value under Hydra.
const maxHosts = 10

// String returns text that any PMI server can store.
func (a Address) String() string {
	text, _ := json.Marshal(a) // Each field has a form in JSON.
	return base64.RawURLEncoding.EncodeToString(text)
}

// ParseAddress reads what [Address.String] has written.
func ParseAddress(text string) (a Address, err error) {
	decoded, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		err = json.Unmarshal(decoded, &a)
	}
	if err != nil {
		return a, fmt.Errorf("its address is damaged: %w", err)
	}
	return a, nil
}

// likeliestFirst orders a peer's addresses for a host that has those networks. One on a common network comes first. One that this
// host has too comes last: it is right if the peer is on this host, but is more often a bridge that every host has, as Docker's.
func likeliestFirst(hosts []netip.Addr, own []netip.Prefix) []netip.Addr {
	distance := func(host netip.Addr) int {
		switch {
		case slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Addr() == host }):
			return 2
		case slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Contains(host) }):
			return 0
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(hosts), func(a, b netip.Addr) int { return distance(a) - distance(b) })
}
