// Mpiexec starts the ranks of a parallel job and serves them PMI. See docs/mpiexec.md.
package main

import (
	"fmt"
	"os"

	"github.com/muster/muster/internal/cmdline"
	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/run"
)

func main() {
	if keeper.Invoked() {
		os.Exit(keeper.Main())
	}
	status, err := mpiexec(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "mpiexec:", console.Printable(err.Error()))
	}
	os.Exit(status)
}

func mpiexec(args []string) (status int, err error) {
	command, err := cmdline.Parse(args, os.Environ())
	if err != nil {
		return msg.StatusUsage, err
	}
	if command.Text != "" {
		_, err = os.Stdout.WriteString(command.Text)
	} else {
		status, err = run.Job(command.Job)
	}
	if err != nil {
		return msg.StatusInternal, err
	}
	return status, nil
}
