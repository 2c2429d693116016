package pool

import (
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// A directory is a job's knowledge of the pool's hosts. A host's place is its index in Hosts, and its number that in the ledger.
type directory struct {
	Welcome
	hostname string
	byName   map[string]int // places, by full and short names in lower case
	byNumber map[int]int
	own      int // the place of the job's own host, or -1
}

func newDirectory(welcome Welcome) (directory, error) {
	hostname, err := os.Hostname()
	d := directory{Welcome: welcome, hostname: hostname, byName: map[string]int{}, byNumber: map[int]int{}, own: -1}
	for at, host := range slices.Backward(d.Hosts) {
		d.byName[spec.ShortName(host.Name)], d.byNumber[d.Offers[at].Number] = at, at
		if place.IsThisHost(host.Name, hostname, d.Cluster) {
			d.own = at
		}
	}
	for at, host := range d.Hosts {
		d.byName[strings.ToLower(host.Name)] = at
	}
	return d, err
}

// find returns the place of a host that the user has named.
func (d directory) find(name string) (int, error) {
	lower := strings.ToLower(name)
	at, isKnown := d.byName[lower]
	if !isKnown && place.IsThisHost(name, d.hostname, d.Cluster) {
		at, isKnown = d.own, d.own >= 0
	}
	if short, isAlike := d.byName[spec.ShortName(name)]; !isKnown && isAlike && !strings.Contains(d.Hosts[short].Name, ".") {
		at, isKnown = short, true
	}
	switch {
	case isKnown:
		return at, nil
	case slices.Contains(d.Lost, lower):
		return 0, fmt.Errorf("the pool has lost %s, and the job cannot do without it", name)
	case d.OutOfReach != "" && spec.ShortName(name) == spec.ShortName(d.OutOfReach):
		return 0, Refused{Cause: name + " is the pool's own host, which a job that is started on another cannot use", Status: msg.StatusUsage}
	}
	var names []string
	for _, host := range d.Hosts {
		names = append(names, host.Name)
	}
	return 0, Refused{Cause: fmt.Sprintf("%s is not a host of the pool, which has %.200s", name, spec.HostPattern(names)), Status: msg.StatusUsage}
}

// respelled returns a list with each host as the pool reaches it.
func (d directory) respelled(list []spec.Host) ([]spec.Host, error) {
	list = slices.Clone(list)
	for i, entry := range list {
		at, err := d.find(entry.Name)
		if err != nil {
			return nil, err
		}
		if entry.User != "" && entry.User != loginOn(d.Hosts[at]) {
			cause := fmt.Sprintf("%s@%s: the pool has not logged in there as %[1]s; give that name to mpiexec -pool", entry.User, entry.Name)
			return nil, Refused{Cause: cause, Status: msg.StatusUsage}
		}
		list[i] = d.Hosts[at]
		list[i].Slots = entry.Slots
		if entry.Placement != nil {
			list[i].Placement = entry.Placement
		}
	}
	return list, nil
}

// loginOn returns the name by which the pool has logged in to a host, as far as that is known here.
func loginOn(host spec.Host) string {
	if self, err := user.Current(); err == nil && host.User == "" {
		return self.Username
	}
	return host.User
}

// candidates returns the [ledger.Part.Hosts] for a list that has each host once, and only the pool's.
func (d directory) candidates(list []spec.Host) (numbers []int) {
	if len(list) == d.Size {
		return nil
	}
	for _, host := range list {
		numbers = append(numbers, d.Offers[d.placeOf(host)].Number)
	}
	return numbers
}

// listOf returns the host list for a part of a grant.
func (d directory) listOf(stops []ledger.Stop) (list []spec.Host) {
	for _, stop := range stops {
		host := d.Hosts[d.byNumber[stop.Host]]
		host.Slots = stop.Ranks
		list = append(list, host)
	}
	return list
}

// placeOf takes a node's host. One that only poses as a host counts as the job's own.
func (d directory) placeOf(host spec.Host) int {
	if at, isKnown := d.byName[strings.ToLower(host.Name)]; isKnown && (!host.Local || d.Cluster.Launcher == "fork") {
		return at
	}
	return d.own
}

// leaseOn returns what a grant has on the host of a node, or nil.
func (d directory) leaseOn(host spec.Host, grant ledger.Grant) *spec.Lease {
	at := d.placeOf(host)
	if at < 0 {
		return nil
	}
	holding, isHeld := grant.Holdings[d.Offers[at].Number]
	if !isHeld || len(d.Offers[at].CPUs) == 0 {
		return nil
	}
	return &spec.Lease{Slots: holding.Slots, GPUs: holding.GPUs, HostSlots: d.Hosts[at].Slots, HostCPUs: d.Offers[at].CPUs}
}

func (d directory) emptyLedger() *ledger.Ledger {
	hosts := make([]ledger.Host, d.Size)
	for at, offer := range d.Offers {
		hosts[offer.Number] = ledger.Host{Name: d.Hosts[at].Name, Slots: d.Hosts[at].Slots, GPUs: offer.GPUs}
	}
	return ledger.New(hosts)
}
