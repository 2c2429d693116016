// Package place decides where ranks run. It does no I/O.
package place

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

// A Plan is the nodes of a job, and how ranks are dealt over them. A copy stays as it is when the original grows.
type Plan struct {
	// Hosts has the machine of each node. Nodes that only pose as hosts share a name.
	Hosts []spec.Host

	Arrival Arrival
	// LateMap says that which ranks share memory is known only when they have all come.
	LateMap bool

	hostname  string
	cluster   spec.Cluster
	placement spec.Placement
	nodes     map[string]int // by key, and by the looser names that later lists may use
	walk      walk           // of the programs that have no hosts of their own
	byNode    bool
	cliques   bool

	firstSeats []int // the first group's nodes, once ranks have had to move
}

// An Arrival is how the first ranks of a job come to be.
type Arrival int

// The arrivals. Only a job that starts its ranks can spawn.
const (
	Started  Arrival = iota
	Dialling         // to the port of the plan's one node
	Joining          // with nodes of their own, of which the plan has none
)

// New returns the plan of a job that is started from that host. It has a node for each host that the job or one of its
// programs lists, in the order in which they are first named, but that a singleton's comes first.
func New(what spec.Job, hostname string) Plan {
	p := Plan{hostname: hostname, cluster: what.Cluster, placement: what.Node.Placement, byNode: what.ByNode, nodes: map[string]int{}}
	here := []spec.Host{{Name: hostname, Slots: 1}}
	if what.Node.Singleton != nil {
		p.cluster.NoFork = false
		p.add(here)
	}
	if len(what.Hosts) == 0 {
		what.Hosts = here
	}
	p.walk = p.add(what.Hosts)
	if p.cliques = what.Cliques > 1; p.cliques {
		p.Hosts, p.walk = slices.Repeat(p.Hosts[:1], what.Cliques), make(walk, what.Cliques)
		for node := range p.walk {
			p.walk[node] = stop{node, 1}
		}
	}
	if what.RankMap != nil {
		p.walk, p.byNode = p.walk.mapped(what.RankMap), false
	}
	for _, app := range what.Apps {
		p.add(app.Hosts)
	}
	p.pinPrograms(what)
	return p
}

// Deal returns the node of each rank of a group, which follows that many ranks. Hosts that the plan lacks are appended
// to it: see [Plan.CheckRoom].
func (p *Plan) Deal(dealt int, apps []spec.App) []int {
	if dealt == 0 && p.firstSeats != nil {
		return p.firstSeats
	}
	p.detach(apps)
	nodes := make([]int, 0, spec.Size(apps))
	var shared []int // the walk's, for all the programs that take part in it
	for _, app := range apps {
		own := p.add(app.Hosts)
		if p.cliques && !slices.ContainsFunc(own, func(s stop) bool { return s.node > 0 }) {
			own = nil // every clique is this host
		}
		if own != nil {
			nodes = append(nodes, own.deal(0, app.Ranks, p.byNode)...)
			continue
		}
		if shared == nil {
			shared = p.walk.deal(dealt, cap(nodes)-len(nodes), p.byNode)
		}
		nodes, shared = append(nodes, shared[:app.Ranks]...), shared[app.Ranks:]
	}
	return nodes
}

// CheckRoom refuses a group whose hosts would take the plan past [spec.MaxHosts].
func (p Plan) CheckRoom(apps []spec.App) error {
	p.detach(apps)
	for _, app := range apps {
		if p.add(app.Hosts); len(p.Hosts) > spec.MaxHosts {
			return fmt.Errorf("the job would pass the limit of %d hosts", spec.MaxHosts)
		}
	}
	return nil
}

// detach gives the plan its own of what it shares with its copies, if apps may add to that.
func (p *Plan) detach(apps []spec.App) {
	if slices.ContainsFunc(apps, func(app spec.App) bool { return len(app.Hosts) > 0 }) {
		p.Hosts, p.nodes = slices.Clip(p.Hosts), maps.Clone(p.nodes)
	}
}

// add returns the walk over a list, and makes a node of each host that has none. Those that there are stay as they are.
func (p *Plan) add(list []spec.Host) walk {
	var w walk
	known := len(p.Hosts)
	for _, entry := range list {
		host, key := p.identify(entry)
		node, found := p.nodes[key]
		if !found {
			node = len(p.Hosts)
			p.Hosts, p.nodes[key] = append(p.Hosts, host), node
		}
		if node >= known {
			p.join(&p.Hosts[node], entry)
		}
		w = append(w, stop{node, entry.Slots})
	}
	for node := known; node < len(p.Hosts); node++ {
		p.nickname(node)
	}
	return w
}

// identify returns the node for an entry, as yet with no slots, and a key that entries for the same node share.
func (p *Plan) identify(entry spec.Host) (host spec.Host, key string) {
	host = spec.Host{Name: entry.Name, User: entry.User, Server: entry.Server}
	isOwnLogin := entry.User == "" || entry.User == p.cluster.Login
	switch {
	case p.cluster.Launcher == "fork":
		host.Local, host.Server = true, ""
	case isOwnLogin && !p.cluster.NoFork && IsThisHost(entry.Name, p.hostname, p.cluster):
		host = spec.Host{Name: p.hostname, Local: true}
	case isOwnLogin && slices.Contains([]string{"slurm", "lsf", "sge"}, p.cluster.Launcher):
		host.User = "" // they know no other, whereas ssh's default may differ by host
	}
	return host, host.User + "@" + strings.ToLower(host.Name)
}

// join adds an entry to its node. Of entries that differ in their address or binding, the first that has one counts.
func (p *Plan) join(host *spec.Host, entry spec.Host) {
	if host.Slots += entry.Slots; host.Address == "" {
		host.Address = entry.Address
	}
	switch {
	case entry.Server != "":
		if host.Placement == nil {
			host.Placement = &spec.Placement{
				ByHostList: true, GPUs: p.placement.GPUs, Torch: p.placement.Torch, Threads: p.placement.Threads,
				ReportBindings: p.placement.ReportBindings,
			}
		}
		host.Placement.CPULists = append(host.Placement.CPULists, entry.Placement.CPULists...)
	case host.Placement == nil:
		host.Placement = entry.Placement
	}
}

// nickname lets later lists name a node without its login name or its server's port.
func (p *Plan) nickname(node int) {
	host := p.Hosts[node]
	if host.Server != "" {
		host.Name = host.Address
	}
	key := "@" + strings.ToLower(host.Name)
	if _, isTaken := p.nodes[key]; !isTaken {
		p.nodes[key] = node
	}
}

// IsThisHost reports whether a name in a list means the host that mpiexec runs on. Nothing is looked up.
func IsThisHost(name, hostname string, cluster spec.Cluster) bool {
	short, _, _ := strings.Cut(hostname, ".")
	isLoopback := name == "::1" || strings.HasPrefix(name, "127.") && strings.Trim(name, "0123456789.") == ""
	return isLoopback || slices.ContainsFunc([]string{"localhost", "localhost.localdomain", hostname, short, cluster.Alias},
		func(own string) bool { return strings.EqualFold(name, own) })
}
