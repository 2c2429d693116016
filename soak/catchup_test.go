package soak

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

// catchUpEvery is how many jobs there are for each catchUp.
const catchUpEvery = 20

// A catchUp runs the heat example of package comm under -restart rank, and kills ranks at random moments, and perhaps a host.
// It must print the answer of an undisturbed run. Only a kill that comes after Close may fail it.
type catchUp struct {
	*job
	hasHosts bool
}

func (s *site) heatWords(options ...string) []string {
	return slices.Concat([]string{s.path("bin/mpiexec"), "-n", "4"}, options, []string{s.path("bin/heat"), "-side", "32", "-steps", "600"})
}

func (c catchUp) run() {
	c.row, c.abrupt = "comm: ranks killed", true
	options := []string{"-restart", "rank", "-max-restarts", "9", "-events", c.file("events"), "-checkpoint-interval", pick(c, "10ms", "50ms", "1h")}
	c.hasHosts = c.chance(2)
	if c.hasHosts {
		options = append(options, "-hosts", "far1:2,far2:2,far3:2", "-launcher-exec", c.path("bin/login.sh"))
	} else {
		options = append(options, "-cliques", pick(c, "1", "2", "4"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*testenv.Patience)
	defer cancel()
	words := c.heatWords(options...)
	mpiexec := exec.CommandContext(ctx, words[0], words[1:]...)
	var stdout, stderr bytes.Buffer
	mpiexec.Env, mpiexec.Stdout, mpiexec.Stderr, mpiexec.WaitDelay = slices.Concat(c.env, c.variables), &stdout, &stderr, testenv.Patience
	mpiexec.Dir = c.Folder
	check(mpiexec.Start())
	struck := make(chan bool)
	go func() { struck <- c.strike() }()
	status := awaitStatus(mpiexec)
	close(c.over)

	c.count(c.row, jobsRun)
	if <-struck {
		c.count(c.row, strikes)
	}
	hasAnswer := stdout.Len() > 0 && strings.ReplaceAll(stdout.String(), c.heatAnswer, "") == "" // A replay may repeat it.
	switch {
	case ctx.Err() != nil:
		c.find(hangs, "it did not end")
	case !hasAnswer:
		c.find(wrongVerdicts, "it has printed %q, and an undisturbed run %q", &stdout, c.heatAnswer)
	case status != 0 && status != 137 && (status != 125 || !c.hasHosts):
		c.find(wrongVerdicts, "status %d", status)
	}
	c.checkProcesses()
	if left := filesBelow(c.file("litter")); len(left) > 0 {
		c.find(leftoverFiles, "%v", left)
	}
	if len(c.findings) > 0 {
		c.printFindings("comm", []string{strings.Join(words, " "), stderr.String()})
	}
	check(os.RemoveAll(c.file("")))
}

// strike reports whether it has killed anything. A host can move only once the job knows that its ranks use comm.
func (c catchUp) strike() (hasStruck bool) {
	mayLoseHost := c.hasHosts
	for kills := 1 + c.below(5); kills > 0; {
		select {
		case <-c.over:
			return hasStruck
		case <-time.After(time.Duration(c.below(100_000)) * time.Microsecond):
		}
		victims := slices.DeleteFunc(c.processes(), func(p process) bool { return p.Name != "heat" })
		events, _ := os.ReadFile(c.file("events")) // It may not be there yet.
		if mayLoseHost && bytes.Contains(events, []byte("checkpoint_saved")) && c.chance(2) {
			victims, mayLoseHost = slices.DeleteFunc(c.processes("SOAK_HOST=far1"), func(p process) bool { return !p.plays(isAgent) }), false
		}
		if len(victims) > 0 {
			victim := pick(c, victims...)
			c.tell("killed %v", victim)
			hasStruck = signal(victim.PID, unix.SIGKILL) || hasStruck
			kills--
		}
	}
	return hasStruck
}
