// Package place decides where ranks run, in two steps. A job's [Plan] gives each rank a node. On that node, [Seats] gives
// it a [Seat]: its CPUs, and the variables that choose its GPUs and threads.
//
// The package does no I/O of its own, and applies nothing that it decides. What it needs to know of a host it asks of a
// [Machine], so a caller whose Machine may block must be off the event loop. A Plan is for one goroutine at a time.
package place

import (
	"cmp"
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
	nodes     map[string]int // nodes finds a node by its key from identify, or by one from addShortKey.
	walk      walk           // walk is for the programs that have no hosts of their own.
	dealing   spec.Dealing
	cliques   bool

	firstNodes []int // firstNodes has the node of each rank of the first group. It is nil until ranks have had to move.
}

// An Arrival is how the first ranks of a job come to be.
type Arrival int

// These are the arrivals. Only a job that starts its ranks can spawn.
const (
	Started  Arrival = iota // The job starts its ranks.
	Dialling                // The ranks connect to the port of the plan's one node.
	Joining                 // The ranks bring nodes of their own, and the plan has none.
)

// New returns the plan of a job that is started from that host. It has a node for each host that the job or one of its
// programs lists, in the order in which they are first named. A singleton's host always comes first.
func New(what spec.Job, hostname string) Plan {
	p := Plan{hostname: hostname, cluster: what.Cluster, placement: what.Node.Placement, dealing: what.Dealing, nodes: map[string]int{}}
	here := []spec.Host{{Name: hostname, Slots: 1}}
	if what.Node.Singleton != nil {
		p.cluster.NoFork = false
		p.add(here)
	}
	if len(what.Hosts) == 0 {
		what.Hosts = here
	}
	p.walk = p.add(what.Hosts)
	p.cliques = what.Cliques > 1
	if p.cliques {
		p.Hosts = slices.Repeat(p.Hosts[:1], what.Cliques)
		p.walk = make(walk, what.Cliques)
		for node := range p.walk {
			p.walk[node] = stop{node, 1}
		}
	}
	if what.RankMap != nil {
		p.walk, p.dealing = p.walk.mapped(what.RankMap), spec.Dealing{}
	}
	for _, app := range what.Apps {
		p.add(app.Hosts)
	}
	p.pinPrograms(what)
	return p
}

// Deal returns the node of each rank of a group, given how many ranks were dealt before it. Hosts that the plan lacks
// are appended to it: see [Plan.CheckRoom].
func (p *Plan) Deal(dealt int, apps []spec.App) []int {
	if dealt == 0 && p.firstNodes != nil {
		return p.firstNodes
	}
	p.detach(apps)
	nodes := make([]int, 0, spec.Size(apps))
	var shared []int // These nodes come from the plan's walk, for all the programs that share it.
	for _, app := range apps {
		own := p.add(app.Hosts)
		if p.cliques && !slices.ContainsFunc(own, func(s stop) bool { return s.node > 0 }) {
			own = nil // Every clique is this host.
		}
		var dealtToApp []int
		how := cmp.Or(app.Dealing, &p.dealing)
		switch {
		case own != nil:
			dealtToApp = own.withSlots(how.PerHost).deal(0, app.Ranks, *how)
		case app.Dealing != nil && how.PerHost > 0:
			dealtToApp = p.walk.withSlots(how.PerHost).deal(0, app.Ranks, *how)
		case app.Dealing != nil:
			dealtToApp = p.walk.deal(dealt+len(nodes), app.Ranks, *how)
		default:
			if shared == nil {
				shared = p.walk.deal(dealt, cap(nodes)-len(nodes), *how)
			}
			dealtToApp, shared = shared[:app.Ranks], shared[app.Ranks:]
		}
		nodes = append(nodes, renumbered(dealtToApp, how.RanksInARow)...)
	}
	return nodes
}

// CheckRoom refuses a group whose hosts would take the plan past [spec.MaxHosts], or are too few for its number of ranks on each.
func (p Plan) CheckRoom(apps []spec.App) error {
	p.detach(apps)
	for _, app := range apps {
		list := p.add(app.Hosts)
		if list == nil {
			list = p.walk
		}
		if how := app.Dealing; how != nil && how.PerHost > 0 && app.Ranks > how.PerHost*len(list.merged()) {
			return fmt.Errorf("its mapping has room for %d ranks, not %d", how.PerHost*len(list.merged()), app.Ranks)
		}
		if len(p.Hosts) > spec.MaxHosts {
			return fmt.Errorf("the job would pass the limit of %d hosts", spec.MaxHosts)
		}
	}
	return nil
}

// detach copies what the plan shares with its copies, if apps may add hosts to it.
func (p *Plan) detach(apps []spec.App) {
	if slices.ContainsFunc(apps, func(app spec.App) bool { return len(app.Hosts) > 0 }) {
		p.Hosts, p.nodes = slices.Clip(p.Hosts), maps.Clone(p.nodes)
	}
}

// add returns the walk over a list, and makes a node of each host that has none. Existing nodes stay as they are.
func (p *Plan) add(list []spec.Host) walk {
	var w walk
	known := len(p.Hosts)
	for _, entry := range list {
		host, key := p.identify(entry)
		node, found := p.nodes[key]
		if !found {
			node = len(p.Hosts)
			p.Hosts = append(p.Hosts, host)
			p.nodes[key] = node
		}
		if node >= known {
			p.addEntry(&p.Hosts[node], entry)
		}
		w = append(w, stop{node, entry.Slots})
	}
	for node := known; node < len(p.Hosts); node++ {
		p.addShortKey(node)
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
	case isOwnLogin && p.cluster.Launcher == "slurm" && p.cluster.Alias != "" && IsThisHost(entry.Name, p.hostname, p.cluster):
		host = spec.Host{Name: p.cluster.Alias} // srun knows it by no other name.
	case isOwnLogin && slices.Contains([]string{"slurm", "lsf", "sge"}, p.cluster.Launcher):
		host.User = "" // These launchers know no other login, whereas ssh's default may differ by host.
	}
	return host, host.User + "@" + strings.ToLower(host.Name)
}

// addEntry adds an entry to its node. Of entries that differ in their address or binding, the first that has one counts.
func (p *Plan) addEntry(host *spec.Host, entry spec.Host) {
	host.Slots += entry.Slots
	if host.Address == "" {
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

// addShortKey lets later lists name a node without its login name or its server's port.
func (p *Plan) addShortKey(node int) {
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
