package nodehost

import (
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/journal/service"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/node/dialled"
	"github.com/muster/muster/internal/node/forked"
	"github.com/muster/muster/internal/node/singleton"
	"github.com/muster/muster/internal/pmiserver"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/spec"
)

// NewNode returns a node that forks its ranks, but for a singleton that the options name. It hands its reports to a function
// that must not call back into it.
func (p *Process) NewNode(options spec.Node, log hclog.Logger, report func(msg.Report)) *node.Node {
	return p.newNode(options, log, report, func(w wiring) node.Parts {
		if options.Singleton != nil {
			return w.singletonParts()
		}
		parts, _ := w.forkedParts()
		return parts
	})
}

// NewDialledNode returns a node whose ranks dial in, with its source, which does not listen yet.
func (p *Process) NewDialledNode(served spec.Standalone, log hclog.Logger, report func(msg.Report)) (*node.Node, *dialled.Source) {
	var source *dialled.Source
	n := p.newNode(spec.Node{NoTopology: true}, log, report, func(w wiring) node.Parts { // The ranks may be on other hosts.
		pmi := w.newPMI(node.NoCleaner{})
		source = dialled.New(dialled.Config{Core: w.core, Served: served, Hostname: p.Hostname, Account: w.account, PMI: pmi})
		return node.Parts{Source: source, Inspector: node.NoInspector{}, Services: node.Services{msg.PMI: pmi}}
	})
	return n, source
}

func (p *Process) newNode(options spec.Node, log hclog.Logger, report func(msg.Report), assemble func(wiring) node.Parts) *node.Node {
	account := p.OpenAccount()
	config := node.Config{Loop: p.Loop, Files: &p.files, Log: log, Options: options, Report: func(r msg.Report) {
		if _, isDone := r.(msg.Done); isDone {
			account.Close()
		}
		report(r)
	}}
	return node.New(config, func(core node.Core) node.Parts { return assemble(wiring{p, core, account}) })
}

// wiring makes the parts of one node.
type wiring struct {
	*Process
	core    node.Core
	account *limits.Account
}

func (w wiring) forkedParts() (node.Parts, *pmiserver.Service) {
	var pmi *pmiserver.Service
	source := forked.New(forked.Config{
		Core: w.core, IO: w.IO, Parent: w.Parent, System: w.System,
		Account: w.account, Threads: w.Threads, OOMKills: &w.oomKills,
		ServePMI: func(r *node.Rank, socket int) error { return pmi.ServeSocket(r, socket) },
	})
	pmi = w.newPMI(source.Cleaner())
	pmixService := pmix.New(pmix.Config{
		Core: w.core, IO: w.IO, System: w.System, Hostname: w.Hostname, IsAgent: w.IsAgent,
		Account: w.account, Cleaner: source.Cleaner(), Supervisor: w.Parent.Supervisor, KeeperPID: source.KeeperPID,
	})
	journal := service.New(service.Config{Core: w.core, IO: w.IO, System: w.System, Account: w.account})
	services := node.Services{msg.PMI: pmi, msg.PMIx: pmixService, msg.Journal: journal}
	return node.Parts{Source: source, Inspector: source.Inspector(), Services: services}, pmi
}

func (w wiring) singletonParts() node.Parts {
	source := singleton.New(singleton.Config{Core: w.core, IO: w.IO, Who: *w.core.Options.Singleton})
	w.core.SourceEnded = source.SpawnedEnded
	parts, pmi := w.forkedParts()
	source.Wrap(parts.Source, pmi)
	parts.Source = source
	return parts
}

func (w wiring) newPMI(cleaner node.Cleaner) *pmiserver.Service {
	config := pmiserver.Config{Core: w.core, IO: w.IO, Hostname: w.Hostname, MaxBytes: w.MaxBytes, Account: w.account, Cleaner: cleaner}
	if !w.core.Options.NoTopology {
		config.Topology = &w.topology
	}
	return pmiserver.New(config)
}
