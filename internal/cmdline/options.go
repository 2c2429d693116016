package cmdline

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

const maxCliques = 1024

func options() []option {
	return append(placementOptions(), []option{
		{names: "n np", values: "N", help: "run N ranks of this program (default 1)", apply: func(p *parser, v []string) (err error) {
			p.app.Ranks, err = number(v[0], spec.MaxRanks)
			return err
		}},
		{names: "usize", values: "N", help: "set MPI_UNIVERSE_SIZE", apply: func(p *parser, v []string) (err error) {
			p.Job.Universe, err = number(v[0], math.MaxInt32)
			return err
		}},
		{names: "cliques", values: "N", help: "deal the ranks in turn over N nodes that pose as hosts", apply: func(p *parser, v []string) (err error) {
			p.Job.Cliques, err = number(v[0], maxCliques)
			return err
		}},
		{names: "grace", values: "TIME", help: "time from SIGTERM to SIGKILL (default 3s, or 30s after a signal)", apply: func(p *parser, v []string) (err error) {
			p.Job.Grace, err = duration(v[0])
			p.Job.SignalGrace = p.Job.Grace
			return err
		}},
		{names: "pmi-port", values: "", help: "serve PMI on a loopback port, for wrappers that close descriptors", apply: func(p *parser, _ []string) error {
			p.Job.Node.Port = true
			return nil
		}},
		{names: "pmi_args", values: "PORT IFACE KEY PID", help: "serve a program that was started alone; MPI libraries use it", apply: func(p *parser, v []string) error {
			port, portErr := number(v[0], math.MaxUint16)
			pid, pidErr := number(v[3], math.MaxInt32)
			p.Job.Node.Singleton = &spec.Singleton{Port: port, PID: pid}
			return errors.Join(portErr, pidErr)
		}},
		{names: "verbose v debug", values: "", help: "log each start, exit and PMI message on stderr", apply: func(p *parser, _ []string) error {
			p.Job.Log.Level = "trace"
			return nil
		}},
		{names: "version info", values: "", help: "print the version", apply: func(p *parser, _ []string) error {
			p.Text = version()
			return nil
		}},
		{names: "help h", values: "", help: "print this help", apply: func(p *parser, _ []string) error {
			p.Text = help()
			return nil
		}},
	}...)
}

// find takes any number of dashes and any case, as Hydra does. It returns nil for an unknown option.
func find(word string) *option {
	name := strings.ToLower(strings.TrimLeft(word, "-"))
	for _, o := range options() {
		if slices.Contains(strings.Fields(o.names), name) {
			return &o
		}
	}
	return nil
}
