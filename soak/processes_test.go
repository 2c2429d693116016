package soak

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/sys"
)

type process struct{ sys.Process }

// family returns the descendants of process 1, which the test has started in a pid namespace of its own.
// Those of this process would not do: sshd is not among them, and nor is an orphan.
func family() (all []process) {
	for _, p := range sys.ReadFamily(nil).Take(1) {
		all = append(all, process{p})
	}
	return all
}

// list is empty for a process that has ended.
func (p process) list(file string) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID, file))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 })
}

func (p process) has(variables ...string) bool {
	env := p.list("environ")
	return !slices.ContainsFunc(variables, func(v string) bool { return !slices.Contains(env, v) })
}

func (p process) parent() process {
	parent, _ := sys.ReadProcess(p.Parent) // the zero value has no role
	return process{parent}
}

func (p process) String() string {
	return fmt.Sprintf("(pid %d, parent %d, state %c: %s %q)", p.PID, p.Parent, p.State, p.Name, p.list("cmdline"))
}

// A role tells a kind of process by its arguments.
type role func(args []string) bool

func isKeeper(args []string) bool { return args[0] == "muster-keeper" }
func isAgent(args []string) bool  { return len(args) > 1 && args[1] == launch.AgentFlag }
func isSSH(args []string) bool    { return args[0] == "ssh" }

// isLoginAgent leaves out the run by which a login tries a new copy.
func isLoginAgent(args []string) bool { return isAgent(args) && len(args) > 2 }

// plays is false for a child that has its parent's arguments, between fork and exec.
func (p process) plays(r role) bool {
	looksSo := func(p process) bool {
		args := p.list("cmdline")
		return len(args) > 0 && r(args)
	}
	return looksSo(p) && !looksSo(p.parent())
}

// seize is the only way from a pid to a signal. It returns nil unless the pid is that of a live member of the family.
// The handle is a pidfd, so it cannot come to mean another process.
func seize(pid int) *os.Process {
	if pid <= 1 {
		return nil
	}
	handle := must(os.FindProcess(pid))
	if !slices.ContainsFunc(family(), func(p process) bool { return p.PID == pid && p.State != 'Z' }) {
		check(handle.Release())
		return nil
	}
	return handle
}

// signal reports whether there was such a process.
func signal(pid int, s os.Signal) bool {
	handle := seize(pid)
	if handle == nil {
		return false
	}
	defer func() { check(handle.Release()) }()
	return handle.Signal(s) == nil
}
