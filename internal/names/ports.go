package names

import (
	"slices"
	"strings"
)

// Open MPI connects two sides through names. A port is OWNER:NUMBER, and each side publishes what it has to say as
// PORT:SOMETHING, to be read once. It then waits ten minutes for the other's, even if that side is dead.

// ReadOnce starts a value that goes with the first lookup that finds it, whoever has published it.
const ReadOnce = "\x00once"

// The first names of the two sides are the port and one of these.
const (
	AcceptSuffix  = ":accept"
	ConnectSuffix = ":connect"
)

// maxPorts bounds each list of ports, and maxPortLength each port in it. The latter is MPI_MAX_PORT_NAME.
const (
	maxPorts      = 1 << 10
	maxPortLength = 1 << 10
)

// A portList has the latest ports that have been added.
type portList []string

func (l *portList) add(port string) {
	if port == "" || len(port) > maxPortLength || slices.Contains(*l, port) {
		return
	}
	if len(*l) == maxPorts {
		*l = slices.Delete(*l, 0, 1)
	}
	*l = append(*l, strings.Clone(port))
}

// hasPortOf reports whether a name is part of connecting at one of the ports.
func (l *portList) hasPortOf(service string) bool {
	return slices.ContainsFunc(*l, func(port string) bool { return IsAtPort(service, port) })
}

// IsAtPort reports whether a name is part of connecting at that port.
func IsAtPort(service, port string) bool {
	rest, hasPort := strings.CutPrefix(service, port)
	return hasPort && strings.HasPrefix(rest, ":")
}

// portOffered returns the port at which the publisher of a name takes connections, as far as that shows, or "".
func portOffered(service, value string) string {
	if !strings.HasPrefix(value, ReadOnce) {
		return value
	}
	if port, isAccept := strings.CutSuffix(service, AcceptSuffix); isAccept {
		return port
	}
	return ""
}
