package overlay

import (
	"context"
	"os"
	"sync"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/launch/daemon"
	"github.com/muster/muster/internal/launch/slurm"
	"github.com/muster/muster/internal/launch/ssh"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/spec"
)

// A launcherKind is one of the ways to start an agent.
type launcherKind int

const (
	byShell launcherKind = iota
	bySlurm
	byDaemon
)

func launcherFor(host spec.Host, cluster spec.Cluster) launcherKind {
	switch {
	case host.Server != "":
		return byDaemon
	case cluster.Launcher == "slurm":
		return bySlurm
	default:
		return byShell
	}
}

func (ls *Launchers) newLauncher(kind launcherKind) launch.Launcher {
	switch kind {
	case bySlurm:
		return slurm.New(ls.cluster, ls.process.Parent.Supervisor)
	case byDaemon:
		return daemon.New(ls.cluster)
	default:
		return ssh.New(ls.cluster, ls.process.Parent.Supervisor)
	}
}

// Launchers is the [Connector] of a real process. It makes each launcher when that is first needed.
type Launchers struct {
	process  *nodehost.Process
	cluster  spec.Cluster
	enterDir func()

	made      map[launcherKind]launch.Launcher
	types     link.Types // made with the first launcher
	broadcast link.Broadcast
	cancels   []context.CancelFunc // one for each call of Connect
}

// NewLaunchers takes the folder that relative paths in a launcher's command start from, or "" for the working directory.
func NewLaunchers(process *nodehost.Process, cluster spec.Cluster, dir string) *Launchers {
	ls := &Launchers{process: process, cluster: cluster, made: map[launcherKind]launch.Launcher{}}
	ls.enterDir = sync.OnceFunc(func() { _ = os.Chdir(dir) }) // Most commands need none, so the folder may be missing.
	return ls
}

// Connect is part of [Connector].
func (ls *Launchers) Connect(ctx context.Context, hosts []spec.Host, done func(index int, conn Conn, err error)) {
	if len(ls.made) == 0 {
		ls.process.Threads.ReserveForLogins()
		ls.types = Types()
	}
	ctx, cancel := context.WithCancel(ctx)
	ls.cancels = append(ls.cancels, cancel)

	indexes := map[launcherKind][]int{}
	for index, host := range hosts {
		kind := launcherFor(host, ls.cluster)
		indexes[kind] = append(indexes[kind], index)
	}
	for kind, own := range indexes {
		ownHosts := make([]spec.Host, len(own))
		for i, index := range own {
			ownHosts[i] = hosts[index]
		}
		ls.start(ctx, kind, ownHosts, func(i int, conn Conn, err error) { done(own[i], conn, err) })
	}
}

func (ls *Launchers) start(ctx context.Context, kind launcherKind, hosts []spec.Host, done func(int, Conn, error)) {
	if ls.made[kind] == nil {
		ls.made[kind] = ls.newLauncher(kind)
	}
	launcher, eventLoop := ls.made[kind], ls.process.IO
	go func() { // Close waits for what it has started.
		ls.enterDir()
		launcher.Start(ctx, hosts, func(i int, l *link.Link, err error) {
			eventLoop.Post(func() { done(i, linkConn{l, eventLoop, ls.types, &ls.broadcast}, err) })
		})
	}()
}

// Close is for when the loop has stopped. It blocks until the launchers' processes have ended.
func (ls *Launchers) Close() {
	for _, cancel := range ls.cancels {
		cancel()
	}
	for _, launcher := range ls.made {
		launcher.Close()
	}
}
