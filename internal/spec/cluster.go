package spec

import "time"

// MaxHosts is the most hosts that a job may have, those of spawned ranks included.
const MaxHosts = 1 << 16

// A Host is where one node of a job runs, or an entry of a host list.
type Host struct {
	Name    string // as the user gave it, less any login name; for a resident server, the same as Server
	User    string // to log in as; empty for the default
	Address string // to reach it at; empty for Name
	Slots   int

	Local     bool       // its node runs in mpiexec's own process
	Server    string     // address:port of the resident server that starts its node, if one does
	Placement *Placement // in place of the job's
}

// Cluster says how nodes are started on other hosts.
type Cluster struct {
	Launcher string   // ssh, rsh, slurm, lsf or sge; with fork every host is Local
	Exec     string   // the program to run as the launcher; empty for its usual one
	Args     []string // more options for it
	X11      *bool    // whether ssh forwards X; nil for no
	NoShip   bool     // never copy Muster to a host
	Hybrid   bool     // the hosts differ in their files: find Muster on PATH, and keep the login's working directory

	// For telling which entries of a list are this host.
	Alias  string // the scheduler's name for it
	Login  string // the user's own
	NoFork bool   // it is reached through the launcher, like any other

	// For nodes that connect back, as under Slurm.
	Interface         string // a name or a CIDR range
	Callback          string // the name by which they reach this host
	PortLow, PortHigh int    // 0 for any

	NameServer  string // HOST:PORT of the resident server that keeps published names; empty for the job itself
	SecretFile  string // for resident servers
	Fanout      int    // the most children that a process has; 0 for no tree
	HostTimeout time.Duration
}
