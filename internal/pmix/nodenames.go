package pmix

import (
	"fmt"
	"net/netip"
	"strings"
)

// NodeNames returns what libpmix is to call each of count nodes, given [msg.Launch.HostNames]. The server's own node, which
// is -1 if it has none, must have the server's name. The library tells nodes apart by their names alone, less any domain,
// so a node whose name is taken gets its number added.
func NodeNames(hostNames string, count, ownNode int, ownName string) []string {
	names := make([]string, count)
	copy(names, strings.Split(hostNames, ","))
	taken := map[string]bool{shortName(ownName): true}
	for node, name := range names {
		if node == ownNode {
			names[node] = ownName
			continue
		}
		for name == "" || taken[shortName(name)] {
			short := shortName(name)
			name = fmt.Sprintf("%s-%d%s", short, node, name[len(short):])
		}
		names[node], taken[shortName(name)] = name, true
	}
	return names
}

func shortName(name string) string {
	if _, err := netip.ParseAddr(name); err == nil {
		return name
	}
	short, _, _ := strings.Cut(name, ".")
	return short
}
