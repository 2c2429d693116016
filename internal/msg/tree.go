package msg

import "github.com/muster/muster/internal/spec"

// These pass between mpiexec and its agents, and never reach a job or a node.

// Route says which node the messages after it on a link are for, or from.
type Route struct {
	Node int
}

// Top is the Parent of an agent that mpiexec starts itself.
const Top = -1

// Setup has an agent started for a node, and is that agent's first message.
type Setup struct {
	Job     JobID
	Parent  int // the node whose agent starts it
	Host    spec.Host
	Node    spec.Node
	Cluster spec.Cluster
	Log     spec.Log

	Dir       string   // of mpiexec; empty for that of the login
	Inherited spec.Env // those of mpiexec's own variables that describe its host
}

// Lost says that the agent of a node cannot be started, or heard from any more.
type Lost struct {
	Cause  string
	Behind bool // the fault is that of a host above it
}

// Logged is a line of an agent's log.
type Logged struct {
	Line []byte
}
