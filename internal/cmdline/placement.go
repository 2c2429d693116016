package cmdline

// placementState is what the placement options have said so far.
type placementState struct{}

// placementOptions are the rows about CPUs, memory and devices.
func placementOptions() []option {
	return []option{
		{names: "report-bindings", variables: "HYDRA_TOPO_DEBUG", help: "print each rank's CPUs on stderr",
			apply: func(p *parser, _ []string) error {
				p.Job.Node.Placement.ReportBindings = true
				return nil
			}},
	}
}

// finishPlacement runs once all options are read. An app with no -n still has 0 ranks, and gets its default afterwards.
func (p *parser) finishPlacement() error {
	p.placement = placementState{}
	return nil
}
