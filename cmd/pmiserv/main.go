// Pmiserv serves PMI on a port, to ranks that something else starts. It is also the client of such a server: it runs a
// program as a rank of a job there, or makes one request for a script. See docs/pmiserv.md.
//
// This package only reads the command line, opens the sockets and sets the exit status. The table in commands.go leads
// to each command. Package resident is the server, and package foreground runs a single job or a join.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/overlay"
)

func main() {
	if keeper.Invoked() {
		os.Exit(keeper.Main())
	}
	if overlay.IsAgent() {
		os.Exit(overlay.AgentMain())
	}
	err := pmiserv(os.Args[1:])
	if err == nil {
		return
	}
	end, hasStatus := errors.AsType[exit](err)
	if !hasStatus {
		end = exit{msg.StatusInternal, err}
	}
	if end.cause != nil {
		say(end.cause.Error())
	}
	os.Exit(end.status)
}

func pmiserv(args []string) error {
	c, args, err := findCommand(args)
	if err != nil {
		return err
	}
	in, err := c.parse(args)
	if errors.Is(err, errHelp) {
		return show(c.help())
	} else if err != nil {
		return err
	}
	return c.run(in)
}

// An exit is an error that has a status of its own. Any other has 125.
type exit struct {
	status int
	cause  error // nil if there is nothing more to say
}

func (e exit) Error() string { return fmt.Sprintf("status %d: %v", e.status, e.cause) }

func usage(format string, args ...any) error {
	return exit{msg.StatusUsage, fmt.Errorf(format, args...)}
}

// asExit turns the result of a job into an error, even if its status is 0.
func asExit(status int, err error) error {
	if err != nil {
		return err
	}
	return exit{status: status}
}

func say(line string) { fmt.Fprintln(os.Stderr, "pmiserv:", console.Printable(line)) }

func show(text string) error {
	_, err := os.Stdout.WriteString(text)
	return err
}
