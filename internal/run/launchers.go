package run

import (
	"errors"
	"io"
	"slices"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/launch/daemon"
	"github.com/muster/muster/internal/launch/slurm"
	"github.com/muster/muster/internal/launch/ssh"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// launchers are the ways in which a process has started agents. Each is made when it is first needed.
type launchers struct {
	cluster spec.Cluster
	helpers *sys.Supervisor
	made    map[launcherKind]launch.Launcher
}

type launcherKind int

const (
	byShell launcherKind = iota
	bySlurm
	byServer
)

func kindOf(host spec.Host, cluster spec.Cluster) launcherKind {
	switch {
	case host.Server != "":
		return byServer
	case cluster.Launcher == "slurm":
		return bySlurm
	default:
		return byShell
	}
}

func (ls *launchers) of(host spec.Host) launch.Launcher {
	kind := kindOf(host, ls.cluster)
	if ls.made == nil {
		ls.made = map[launcherKind]launch.Launcher{}
	}
	if ls.made[kind] == nil {
		ls.made[kind] = ls.make(kind)
	}
	return ls.made[kind]
}

func (ls *launchers) make(kind launcherKind) launch.Launcher {
	switch kind {
	case bySlurm:
		return slurm.New(ls.cluster, ls.helpers)
	case byServer:
		return daemon.New(ls.cluster)
	default:
		return ssh.New(ls.cluster, ls.helpers)
	}
}

func (ls *launchers) close() {
	for _, launcher := range ls.made {
		launcher.Close()
	}
}

// openUplink returns an agent's link to whatever has started it, given the arguments after its flag.
func openUplink(args []string) (*link.Link, error) {
	if slices.Equal(args, []string{slurm.CallbackArgument}) {
		return slurm.CallBack()
	}
	isFramed := len(args) == 2 && args[0] == ssh.FramedArgument
	if len(args) > 0 && !isFramed {
		return nil, errors.New("an agent takes no argument " + args[0])
	}
	// Nothing else may read or write the link, and the keeper would inherit it.
	in, out, err := sys.TakeStdio()
	if err != nil {
		return nil, err
	}
	var output io.WriteCloser = out
	if isFramed {
		output = ssh.Framed(output, args[1])
	}
	return link.Open(struct {
		io.Reader
		io.WriteCloser
	}{in, output})
}
