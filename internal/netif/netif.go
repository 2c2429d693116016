// Package netif finds the addresses at which other hosts may reach this one, and reads the value of -iface.
// It imports nothing of Muster's, since package comm uses it too.
package netif

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"slices"
)

// Own returns this host's addresses, each with the length of its network.
func Own() ([]netip.Prefix, error) {
	all, err := net.InterfaceAddrs()
	return reachable(all), err
}

// Choose returns this host's address on an interface, or in a CIDR range.
func Choose(which string) (netip.Addr, error) {
	if within, err := netip.ParsePrefix(which); err == nil {
		all, err := Own()
		for _, own := range all {
			if within.Contains(own.Addr()) {
				return own.Addr(), nil
			}
		}
		return netip.Addr{}, cmp.Or(err, errors.New("this host has no address in that range"))
	}
	device, err := net.InterfaceByName(which)
	if err != nil {
		return netip.Addr{}, errors.New("this host has no such interface")
	}
	all, err := device.Addrs()
	if own := reachable(all); len(own) > 0 {
		return own[0].Addr(), nil
	}
	return netip.Addr{}, cmp.Or(err, errors.New("the interface has no address"))
}

// reachable puts IPv4 first, and leaves out the addresses that mean nothing without the caller's name for the link.
func reachable(all []net.Addr) (own []netip.Prefix) {
	for _, one := range all {
		if prefix, err := netip.ParsePrefix(one.String()); err == nil && (prefix.Addr().Is4() || !prefix.Addr().IsLinkLocalUnicast()) {
			own = append(own, prefix)
		}
	}
	slices.SortStableFunc(own, func(a, b netip.Prefix) int { return a.Addr().BitLen() - b.Addr().BitLen() })
	return own
}
