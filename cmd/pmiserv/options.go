package main

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/cmdline"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/spec"
)

const (
	defaultServer = "127.0.0.1:7411"
	// defaultStartTimeout allows for a pull of an image, and for the five minutes that Kubernetes may put before a restart.
	defaultStartTimeout = 10 * time.Minute
)

// An input is the words and the options of one command line.
type input struct {
	words []string

	listen, server, secretFile, job    string
	size, rank, ranksPerJoin           int
	plaintext, alsoServe, wait, json   bool
	allowLaunch, pmix, noPMIx          bool
	waitForJob                         bool
	timeout, startTimeout, hostTimeout time.Duration
	linger                             *time.Duration

	maxConnections, maxJobs, maxBytes int
}

func defaults() *input {
	return &input{
		server: defaultServer, rank: job.AnyRank, ranksPerJoin: 1, startTimeout: defaultStartTimeout, hostTimeout: spec.DefaultHostTimeout,
		maxConnections: 16384, maxJobs: 4096, maxBytes: spec.MaxStoredBytes,
	}
}

// An option is a row of the table.
type option struct {
	value    string // value names the option's value in the help. It is "" for a switch.
	variable string // variable names the environment variable that is read if the option is not given.
	help     string
	set      func(text string) error
}

// options returns the table, whose rows write to in.
func (in *input) options() map[string]option {
	return map[string]option{
		"n": {value: "N", help: "the number of ranks in the job", set: count(&in.size, spec.MaxRanks)},
		"listen": {value: "HOST:PORT", set: text(&in.listen),
			help: "where to listen (default " + defaultServer + ", or with -n a free port); no host means every address"},
		"plaintext": {help: "allow an address other than loopback, although nothing is encrypted", set: toggle(&in.plaintext)},
		"allow-launch": {set: toggle(&in.allowLaunch),
			help: "start ranks for mpiexec, and serve nothing else; it needs a secret, which is then a login as this user"},
		"server": {value: "HOST:PORT", variable: "MUSTER_SERVER", help: "the server (default " + defaultServer + ")",
			set: func(text string) error {
				in.server = text
				return cmdline.CheckAddress(text)
			}},
		"secret-file": {value: "FILE", variable: "MUSTER_SECRET_FILE", help: "the secret that a server and its clients share",
			set: text(&in.secretFile)},
		"timeout": {value: "TIME", help: "give up after TIME, such as 90 or 1m30s, with status 124 (default never)",
			set: func(text string) (err error) {
				in.timeout, err = cmdline.Duration(text)
				return err
			}},
		"start-timeout": {value: "TIME", help: "give up with status 124 unless the server and all ranks have come within TIME (default 10m; 0 for never)",
			set: func(text string) (err error) {
				in.startTimeout, err = cmdline.Duration(text)
				return err
			}},
		"wait-for-job": {help: "stay until the whole job has ended, and exit with its verdict", set: toggle(&in.waitForJob)},
		"linger": {value: "TIME", help: "wait at most TIME for processes that outlive the ranks and hold their output (default 5m, and then status 125)",
			set: func(text string) error {
				linger, err := cmdline.Duration(text)
				in.linger = &linger
				return err
			}},
		"host-timeout": {value: "TIME", help: "take a host for dead after this much silence (default 30s)", set: in.setHostTimeout},
		"max-connections": {value: "N", set: count(&in.maxConnections, math.MaxInt32),
			help: "the most clients at one time (default 16384); pmiserv -n counts only callers beyond its ranks"},
		"max-jobs": {value: "N", help: "the most jobs at one time (default 4096)", set: count(&in.maxJobs, math.MaxInt32)},
		"max-bytes": {value: "SIZE", help: "the most bytes of keys, values and names, such as 65536 or 64M (default 1G)",
			set: in.setMaxBytes},
		"job": {value: "NAME", help: "the job's name, which is free again once it has ended", set: text(&in.job)},
		"rank": {value: "R", help: "the first rank to run (default from " + strings.Join(indexVariables(), ", ") + ", or else by arrival)",
			set: func(text string) (err error) {
				in.rank, err = index(text)
				return err
			}},
		"ppn":     {value: "K", help: "run K ranks; index i from a variable then means ranks i*K and up", set: count(&in.ranksPerJoin, spec.MaxRanks)},
		"serve":   {help: "as rank 0, also be the server, on the port of -server", set: toggle(&in.alsoServe)},
		"pmix":    {help: "take the program for one of Open MPI: insist on PMIx, and set OMPI_COMM_WORLD_RANK and its like", set: toggle(&in.pmix)},
		"no-pmix": {help: "never offer PMIx", set: toggle(&in.noPMIx)},
		"wait":    {help: "wait until the key is there", set: toggle(&in.wait)},
		"json":    {help: "print one JSON object", set: toggle(&in.json)},
	}
}

func text(to *string) func(string) error {
	return func(text string) error {
		*to = text
		if text == "" {
			return errors.New("it is empty")
		}
		return nil
	}
}

func toggle(to *bool) func(string) error {
	return func(text string) (err error) {
		*to, err = strconv.ParseBool(text)
		if err != nil {
			return errors.New("not true or false")
		}
		return nil
	}
}

func count(to *int, most int) func(string) error {
	return func(text string) (err error) {
		*to, err = cmdline.Number(text, most)
		return err
	}
}

func index(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n >= spec.MaxRanks {
		return 0, errors.New("not a whole number from 0 to " + strconv.Itoa(spec.MaxRanks-1))
	}
	return n, nil
}

// setHostTimeout needs at least 2s, since the kernel probes in whole seconds and needs one probe to fail.
func (in *input) setHostTimeout(text string) (err error) {
	in.hostTimeout, err = cmdline.Duration(text)
	if err == nil && (in.hostTimeout < 2*time.Second || in.hostTimeout > 24*time.Hour) {
		return errors.New("not from 2s to 24h")
	}
	return err
}

// setMaxBytes allows no more than one message of a link is sure to hold.
func (in *input) setMaxBytes(text string) error {
	unit := 1
	for i, suffix := range []string{"K", "M", "G"} {
		if digits, found := strings.CutSuffix(strings.ToUpper(text), suffix); found {
			text, unit = digits, 1<<(10*(i+1))
			break
		}
	}
	n, err := cmdline.Number(text, spec.MaxStoredBytes/unit)
	in.maxBytes = n * unit
	if err != nil {
		return errors.New("not a size from 1 to 1G, such as 65536 or 64M")
	}
	return nil
}
