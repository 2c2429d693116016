package callback

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/muster/muster/internal/netif"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
)

// listenForCalls returns a listener for agents, and the addresses at which they may find it, likeliest first.
func listenForCalls(cluster spec.Cluster) (listener *net.TCPListener, addresses []string, err error) {
	var only net.IP
	var names []string
	if cluster.Interface != "" {
		address, err := netif.Choose(cluster.Interface)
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
	all, _ := netif.Own() // The name may do without them.
	for _, prefix := range all {
		if !prefix.Addr().IsLoopback() {
			names = append(names, prefix.Addr().String())
		}
	}
	return names
}
