package foreground

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// Another host cannot be asked for a free port. These lie below PyTorch's default, Kubernetes' node ports and the ports
// that Linux hands out.
const firstQuietPort, quietPorts = 20000, 9000

// WithRendezvous tells the ranks of a -torch job where rank 0 will listen, unless the user has.
func WithRendezvous(what spec.Job) (spec.Job, error) {
	if !what.Node.Placement.Torch {
		return what, nil
	}
	hostname, err := os.Hostname()
	if err != nil {
		return what, err
	}
	address, isHere := rankZero(what, hostname)
	port := ""
	for _, app := range slices.Backward(what.Apps) { // all must agree, so one program's choice serves the others
		if given, found := app.Env.Lookup("MASTER_ADDR"); found {
			address = given
		}
		if given, found := app.Env.Lookup("MASTER_PORT"); found {
			port = given
		}
	}
	if port == "" && !isHere {
		port = strconv.Itoa(firstQuietPort + rand.IntN(quietPorts))
	} else if port == "" {
		free, err := sys.FreePort()
		if err != nil {
			return what, fmt.Errorf("-torch: cannot find a free port: %w", err)
		}
		port = strconv.Itoa(free)
	}
	what.Apps = slices.Clone(what.Apps)
	for i, app := range what.Apps {
		what.Apps[i].Env = app.Env.WithDefault("MASTER_ADDR", address).WithDefault("MASTER_PORT", port)
	}
	return what, nil
}

// rankZero returns the address at which all ranks reach rank 0.
func rankZero(what spec.Job, hostname string) (address string, isHere bool) {
	plan := place.New(what, hostname)
	nodes := plan.Deal(0, what.Apps)
	first := plan.Hosts[nodes[0]]
	switch {
	case !slices.ContainsFunc(nodes, func(node int) bool { return !plan.Hosts[node].Local }):
		return "127.0.0.1", true // a host's name need not resolve
	case first.Local:
		return cmp.Or(first.Address, what.Cluster.Callback, first.Name), true
	}
	return cmp.Or(first.Address, first.Name), false
}
