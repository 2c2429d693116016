package spec

import (
	"strings"
	"time"
)

// MaxHosts is the most hosts that a job may have, those of spawned ranks included.
const MaxHosts = 1 << 16

// A Host is where one node of a job runs, or an entry of a host list.
type Host struct {
	Name    string // Name is as the user gave it, without any login name. For a resident server it equals Server.
	User    string // User is the login name, or "" for the default.
	Address string // Address is where to reach the host, or "" for Name.
	Slots   int

	Local     bool       // The host's node runs in mpiexec's own process.
	Server    string     // Server is the address:port of the resident server that starts its node, if one does.
	Placement *Placement // Placement replaces the job's, unless it is nil.
	Limits    *Limits    // Limits replace those of the host's login, unless they are nil.
}

// Cluster says how nodes are started on other hosts.
type Cluster struct {
	Launcher string   // Launcher is ssh, rsh, slurm, lsf, sge or fork. With fork, every host is Local.
	Exec     string   // Exec is the program to run as the launcher, or "" for the usual one.
	Args     []string // Args are more options for that program.
	Wrapper  []string // Wrapper is a command that each agent runs under, such as one that enters a container.
	X11      *bool    // X11 says whether ssh forwards X. Nil means that it does not.
	NoShip   bool     // Muster is never copied to a host.
	Hybrid   bool     // The hosts differ in their files, so Muster is found on PATH, and starts in the login's folder.

	// These tell which entries of a list are this host.
	Alias  string // Alias is the scheduler's name for this host.
	Login  string // Login is the user's own login name.
	NoFork bool   // This host is reached through the launcher, like any other.

	LocalStep LocalStep
	IsInPool  bool // The agents are those of a pool, and run already.

	// These are for nodes that connect back to mpiexec, as under Slurm.
	Interface         string // Interface is a name or a CIDR range.
	Callback          string // Callback is the name by which the nodes reach this host.
	PortLow, PortHigh int    // Both are 0 if any port will do.

	NameServer  string // NameServer is the HOST:PORT of a resident server for published names. If it is "", the job keeps them.
	SecretFile  string // SecretFile holds the secret of the resident servers.
	Fanout      int    // Fanout is the most agents that one process starts, or 0 for no tree.
	HostTimeout time.Duration

	GPUs GrantedGPUs
}

// GrantedGPUs are the ways to tell which GPUs a scheduler has given the job on a host, since a login by ssh is not told.
// The first that has an answer counts, and the login's own variables go before the last.
type GrantedGPUs struct {
	File      string            // File may exist on each host, with lines of NAME=value for that host.
	ByHost    map[string]string // ByHost has a CUDA_VISIBLE_DEVICES for each [ShortName]. If it has any, other hosts have no GPU.
	Inherited Env               // Inherited are the lists of mpiexec's own host.
}

// ShortName returns a host's name in lower case, and without its domain.
func ShortName(host string) string {
	if strings.Trim(host, "0123456789.") == "" {
		return host
	}
	short, _, _ := strings.Cut(host, ".")
	return strings.ToLower(short)
}
