package forked

import (
	"errors"
	"syscall"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/streams"
	"github.com/muster/muster/ioloop"
)

// A child is the process of one start of one rank.
type child struct {
	rank    *node.Rank
	group   *group
	command *keeper.Program
	stdin   keeper.Input
	pane    *pane // nil unless the rank has one

	owed     []syscall.Signal          // that were forwarded before it was ordered
	id       keeper.ID                 // once it has been ordered
	terminal *streams.OutputDescriptor // the master of its terminal, if it has one
}

// streamCount returns how many descriptors of streams the child may come with.
func (c *child) streamCount() int {
	count := 2
	if c.command.MergeStderr {
		count--
	}
	switch c.stdin {
	case keeper.PipedInput, keeper.PaneInput:
		count++
	case keeper.TypedInput, keeper.ControllingInput:
		count += 2
	}
	return count
}

// openStreams takes over all files but the PMI socket. If it fails, the process has the streams that could be opened.
func (c *child) openStreams(io *ioloop.Loop, account *limits.Account, files keeper.Files) (process node.Process, err error) {
	if fd := files.FDs[keeper.Stdin]; fd >= 0 {
		process.Stdin, err = streams.OpenWriteEnd(io, account, fd, files.Terminal)
	}
	for _, file := range []keeper.File{keeper.Stdout, keeper.Stderr, keeper.Screen} {
		if files.FDs[file] < 0 {
			continue
		}
		end, openErr := streams.OpenReadEnd(io, account, files.FDs[file])
		if openErr != nil {
			err = errors.Join(err, openErr)
			continue
		}
		stream := msg.Stderr
		if file == keeper.Stdout {
			stream = msg.Stdout
		}
		process.Outputs = append(process.Outputs, node.Output{Stream: stream, End: end})
		if file == keeper.Screen || (file == keeper.Stdout && files.Terminal && files.FDs[keeper.Screen] < 0) {
			c.terminal = end
		}
	}
	return process, err
}

// interruptTerminal is Ctrl-C on the child's stdin, if that is its terminal. The rank may have given the terminal to
// another process group, as gdb does to the program that it runs.
func (c *child) interruptTerminal() (isDone bool) {
	isTyped := c.stdin == keeper.TypedInput || c.stdin == keeper.ControllingInput
	return isTyped && c.terminal != nil && c.terminal.InterruptTerminal() == nil
}
