package spec

// Placement says how a host's CPUs and devices are shared among its ranks.
type Placement struct {
	ReportBindings bool
}
