package run

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/spec"
)

// WithRendezvous tells the ranks of a -torch job where rank 0 will listen, unless the user has.
func WithRendezvous(what spec.Job) (spec.Job, error) {
	if !what.Node.Placement.Torch {
		return what, nil
	}
	address, port := "127.0.0.1", ""                 // a host's name need not resolve
	for _, app := range slices.Backward(what.Apps) { // all must agree, so one program's choice serves the others
		if given, found := app.Env.Lookup("MASTER_ADDR"); found {
			address = given
		}
		if given, found := app.Env.Lookup("MASTER_PORT"); found {
			port = given
		}
	}
	if port == "" {
		free, err := freePort()
		if err != nil {
			return what, fmt.Errorf("-torch: cannot find a free port: %w", err)
		}
		port = strconv.Itoa(free)
	}
	what.Apps = slices.Clone(what.Apps)
	for i, app := range what.Apps {
		what.Apps[i].Env = app.Env.WithDefault("MASTER_ADDR", address).WithDefault("MASTER_PORT", port)
	}
	return what, nil
}

// freePort returns a port that is free on every address, as PyTorch needs it to be. It never listens.
func freePort() (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	if err := unix.Bind(fd, &unix.SockaddrInet4{}); err != nil {
		return 0, os.NewSyscallError("bind", err)
	}
	bound, err := unix.Getsockname(fd)
	if err != nil {
		return 0, os.NewSyscallError("getsockname", err)
	}
	return bound.(*unix.SockaddrInet4).Port, nil
}
