package callback

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
)

// listenForCalls returns a listener for agents, and the addresses at which they may find it, likeliest first.
func listenForCalls(cluster spec.Cluster) (listener *net.TCPListener, addresses []string, err error) {
	var only net.IP
	var names []string
	if cluster.Interface != "" {
		address, err := interfaceAddress(cluster.Interface)
		if err != nil {
			return nil, nil, fmt.Errorf("-iface %s: %w", cluster.Interface, err)
		}
		only = address.AsSlice()
		names = []string{address.String()}
	}
	if cluster.Callback != "" {
		names = []string{cluster.Callback}
	} else if names == nil {
		names = ownNames()
	}
	listener, err = listenInRange(only, cluster)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot listen for the nodes: %w", err)
	}
	for _, name := range names {
		addresses = append(addresses, net.JoinHostPort(name, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)))
	}
	return listener, addresses, nil
}

func listenInRange(ip net.IP, cluster spec.Cluster) (*net.TCPListener, error) {
	count := max(cluster.PortHigh-cluster.PortLow+1, 1)
	first := rand.N(count) // so that jobs do not all try the same ports
	for i := range count {
		listener, err := tcplink.Listen(&net.TCPAddr{IP: ip, Port: cluster.PortLow + (first+i)%count}, cluster.HostTimeout)
		if !errors.Is(err, syscall.EADDRINUSE) && !errors.Is(err, syscall.EACCES) {
			return listener, tcplink.Cause(err)
		}
	}
	return nil, fmt.Errorf("no port from %d to %d is free", cluster.PortLow, cluster.PortHigh)
}

// ownNames returns this host's name, and its addresses for the nodes on which the name does not resolve.
func ownNames() (names []string) {
	if name, err := os.Hostname(); err == nil {
		names = append(names, name)
	}
	all, _ := net.InterfaceAddrs() // the name may do without them
	for _, address := range reachable(all) {
		if !address.IsLoopback() {
			names = append(names, address.String())
		}
	}
	return names
}

// interfaceAddress returns this host's address on an interface, or in a CIDR range.
func interfaceAddress(which string) (netip.Addr, error) {
	if within, err := netip.ParsePrefix(which); err == nil {
		all, err := net.InterfaceAddrs()
		for _, address := range reachable(all) {
			if within.Contains(address) {
				return address, nil
			}
		}
		return netip.Addr{}, cmp.Or(err, errors.New("this host has no address in that range"))
	}
	device, err := net.InterfaceByName(which)
	if err != nil {
		return netip.Addr{}, errors.New("this host has no such interface")
	}
	all, err := device.Addrs()
	if addresses := reachable(all); len(addresses) > 0 {
		return addresses[0], nil
	}
	return netip.Addr{}, cmp.Or(err, errors.New("the interface has no address"))
}

// reachable puts IPv4 first, and leaves out the addresses that mean nothing without the caller's name for the link.
func reachable(all []net.Addr) (addresses []netip.Addr) {
	for _, one := range all {
		if prefix, err := netip.ParsePrefix(one.String()); err == nil && (prefix.Addr().Is4() || !prefix.Addr().IsLinkLocalUnicast()) {
			addresses = append(addresses, prefix.Addr())
		}
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return addresses
}
