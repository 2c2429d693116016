package cmdline

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/spec"
)

const maxCliques = 1024

// An option is a row of the table.
type option struct {
	names  string // separated by spaces, the main one first
	values string // a word for each that it takes
	help   string
	apply  func(p *parser, values []string) error
}

func options() []option {
	return []option{
		{"n np", "N", "run N ranks of this program (default 1)", func(p *parser, v []string) (err error) {
			p.app.Ranks, err = number(v[0], spec.MaxRanks)
			return err
		}},
		{"usize", "N", "set MPI_UNIVERSE_SIZE", func(p *parser, v []string) (err error) {
			p.Job.Universe, err = number(v[0], math.MaxInt32)
			return err
		}},
		{"cliques", "N", "deal the ranks in turn over N nodes that pose as hosts", func(p *parser, v []string) (err error) {
			p.Job.Cliques, err = number(v[0], maxCliques)
			return err
		}},
		{"grace", "TIME", "time from SIGTERM to SIGKILL (default 3s, or 30s after a signal)", func(p *parser, v []string) (err error) {
			p.Job.Grace, err = duration(v[0])
			p.Job.SignalGrace = p.Job.Grace
			return err
		}},
		{"pmi-port", "", "serve PMI on a loopback port, for wrappers that close descriptors", func(p *parser, _ []string) error {
			p.Job.Node.Port = true
			return nil
		}},
		{"pmi_args", "PORT IFACE KEY PID", "serve a program that was started alone; MPI libraries use it", func(p *parser, v []string) error {
			port, portErr := number(v[0], math.MaxUint16)
			pid, pidErr := number(v[3], math.MaxInt32)
			p.Job.Node.Singleton = &spec.Singleton{Port: port, PID: pid}
			return errors.Join(portErr, pidErr)
		}},
		{"verbose v debug", "", "log each start, exit and PMI message on stderr", func(p *parser, _ []string) error {
			p.Job.Log.Level = "trace"
			return nil
		}},
		{"version info", "", "print the version", func(p *parser, _ []string) error {
			p.Text = version()
			return nil
		}},
		{"help h", "", "print this help", func(p *parser, _ []string) error {
			p.Text = help()
			return nil
		}},
	}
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

func number(text string, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("not a whole number from 1 to %d", most)
	}
	return n, nil
}

func duration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 0 {
		return 0, errors.New("not a time such as 90 or 1m30s")
	}
	return d, nil
}
