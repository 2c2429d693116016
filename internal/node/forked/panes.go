package forked

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/streams"
)

// panes are those of a node's ranks of the first group, by rank.
type panes map[int]*pane

// A pane is the node's side of one under -panes. It outlasts a restart of its rank.
type pane struct {
	msg.Pane

	// These are nil unless the rank runs.
	keyboard *streams.Keyboard
	terminal *streams.OutputDescriptor

	hasDropped bool // keys, and has said so
}

func (ps panes) add(described []msg.Pane) {
	for _, p := range described {
		ps[p.Rank] = &pane{Pane: p}
	}
}

// assign has a child start on the terminal of its rank's pane, if the rank has one.
func (ps panes) assign(c *child) {
	p := ps[c.rank.Proc.Rank]
	if p == nil || c.rank.Proc.Group > 0 {
		return
	}
	command := *c.command
	command.Terminal, command.MergeStderr = true, true
	command.Env, command.EnvPatch = p.describeIn(c.rank.Program.Env.Whole(), c.rank.Program.App.Whole().Given), nil
	c.pane, c.command, c.stdin = p, &command, keeper.PaneInput
}

// describeIn replaces the variables that describe mpiexec's terminal, unless they are among those that options have given.
func (p *pane) describeIn(env spec.Env, given []string) spec.Env {
	return env.Without(func(name string) bool {
		return (name == "TERM" || name == "LINES" || name == "COLUMNS") && !slices.Contains(given, name)
	}).WithDefault("TERM", p.Term)
}

// connect takes over the stdin of a rank that has started, even if it fails. Either argument may be nil.
func (p *pane) connect(stdin streams.WriteEnd, terminal *streams.OutputDescriptor) error {
	if stdin != nil {
		p.keyboard = streams.NewKeyboard(stdin)
	}
	if terminal == nil {
		return errors.New("no pseudo-terminal can be opened for a pane")
	}
	p.terminal = terminal
	p.applySize() // It may have changed during the fork.
	return nil
}

func (p *pane) disconnect() {
	if p.keyboard != nil {
		p.keyboard.Close()
	}
	p.keyboard, p.terminal = nil, nil
}

// applySize leaves it to the kernel to send SIGWINCH, which it does if the size is new.
func (p *pane) applySize() {
	if p.terminal != nil {
		_ = p.terminal.ResizeTerminal(p.Rows, p.Columns) // It fails if the rank has closed the terminal.
	}
}

func (ps panes) resize(order msg.ResizePane) {
	if p := ps[order.Rank]; p != nil {
		p.Rows, p.Columns = order.Rows, order.Columns
		p.applySize()
	}
}

func (ps panes) press(order msg.Keys, report func(msg.Report)) {
	p := ps[order.Rank]
	if p == nil || p.keyboard == nil {
		return
	}
	hasRoom := p.keyboard.Press(order.Data)
	if !hasRoom && !p.hasDropped {
		p.hasDropped = true
		report(msg.Remark{Text: fmt.Sprintf("dropping input from the pane of rank %d, which has left %d bytes unread", p.Rank, msg.MaxUnreadKeys)})
	}
}
