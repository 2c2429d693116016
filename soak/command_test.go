package soak

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A command is an mpiexec, or one of a job's joins.
type command struct {
	*exec.Cmd
	words    []string // up to the options that the fault adds
	nodes    []*node
	verdicts []verdict // the right ones, beside success

	stdout, stderr bytes.Buffer
	reading        sync.WaitGroup
	status         int // negative for a signal
}

func (t *trial) addCommand(nodes []*node, words []string) {
	c := &command{words: words, nodes: nodes}
	for _, n := range nodes {
		n.command = c
	}
	t.commands = append(t.commands, c)
}

func (t *trial) start(c *command) {
	c.Cmd = t.command(slices.Concat(t.wrapper, c.words, t.options, []string{t.path("bin/rank.sh")})...)
	c.Dir, c.Env = t.file("litter"), append(c.Env, t.variables...)
	if t.style == joined {
		c.Env = append(c.Env, "SOAK_HOST="+c.nodes[0].name)
	}
	c.SysProcAttr = &syscall.SysProcAttr{Credential: t.user, Setpgid: true}
	// The pipes are not exec's own, for whose end Wait would wait.
	collect := func(into *bytes.Buffer) *os.File {
		ours, theirs, err := os.Pipe()
		check(err)
		c.reading.Go(func() {
			defer ours.Close()
			for err := error(nil); err == nil; time.Sleep(t.readerPause) {
				_, err = io.CopyN(into, ours, 16<<10)
			}
		})
		return theirs
	}
	stdout, stderr := collect(&c.stdout), collect(&c.stderr)
	c.Stdout, c.Stderr = stdout, stderr
	check(c.Start())
	stdout.Close()
	stderr.Close()
}

func (c *command) wait() { c.status = awaitStatus(c.Cmd) }

// awaitStatus returns a negative number for a signal.
func awaitStatus(c *exec.Cmd) int {
	_ = c.Wait() // the state says more
	state := c.ProcessState.Sys().(syscall.WaitStatus)
	if state.Signaled() {
		return -int(state.Signal())
	}
	return state.ExitStatus()
}
