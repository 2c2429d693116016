package pmiserver

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/kvs"
)

// A topologyFile is one node's copy of the [Topology]. It is written when a rank first asks for its name.
type topologyFile struct {
	core     node.Core
	cleaner  node.Cleaner
	topology *Topology // is nil if the ranks are to get none

	isSettled bool
	name      string   // is empty if there can be no file
	waiting   []func() // until it is settled
}

func (f *topologyFile) serve(request msg.Request, answer func(msg.Answer)) {
	reply := func() {
		if f.name == "" {
			answer(msg.Answer{Proc: request.Proc, ID: request.ID, Failure: msg.NoKey})
		} else {
			answer(msg.Answer{Proc: request.Proc, ID: request.ID, Pair: kvs.Pair{Value: f.name}})
		}
	}
	if f.isSettled || f.topology == nil {
		f.core.Loop.Defer(reply) // The protocol's server must not be called from its own report.
		return
	}
	f.waiting = append(f.waiting, reply)
	if len(f.waiting) == 1 {
		f.topology.probe(f.core, f.core.Ranks.Find(request.Proc), f.write)
	}
}

func (f *topologyFile) write() {
	xml := f.topology.xml
	if xml == nil || f.core.Stage() != node.Active {
		f.settle("")
		return
	}
	name := filepath.Join(f.topology.folder, "muster-hwloc-"+trust.NewName()+".xml")
	f.cleaner.RemoveAfterJob(name)
	var err error
	f.core.Tasks.InTurn(func() { err = writeNewFile(name, xml) }, func() {
		switch {
		case f.core.Stage() != node.Active: // The cleaner may have been there already.
			f.core.Tasks.InTurn(func() { _ = os.Remove(name) }, func() { f.settle("") })
		case err != nil:
			f.core.Log.Debug("no topology for the ranks", "error", err)
			f.settle("")
		default:
			f.settle(name)
		}
	})
}

func (f *topologyFile) settle(name string) {
	f.isSettled, f.name = true, name
	for _, reply := range f.waiting {
		f.core.Loop.Defer(reply)
	}
	f.waiting = nil
}

// writeNewFile blocks.
func writeNewFile(name string, data []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
