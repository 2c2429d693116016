package overlay

import (
	"context"
	"os"
	"sync"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/launch/daemon"
	"github.com/muster/muster/internal/launch/slurm"
	"github.com/muster/muster/internal/launch/ssh"
	"github.com/muster/muster/internal/limits"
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

// isPlainLogin reports whether a host is reached by ssh or its like. Any other launcher sets the ranks' limits itself.
func isPlainLogin(host spec.Host, cluster spec.Cluster) bool {
	return launcherFor(host, cluster) == byShell && cluster.Launcher != "lsf" && cluster.Launcher != "sge"
}

// descriptorsFor returns how many this process holds for each agent.
func descriptorsFor(kind launcherKind) int {
	if kind == byShell {
		return 4 // They are three pipes and a pidfd.
	}
	return 1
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
	types     link.Types      // made with the first launcher
	account   *limits.Account // likewise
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
	if ls.account == nil {
		ls.account = ls.process.OpenAccount()
		ls.process.Threads.ReserveForLogins()
		ls.types = Types()
	}
	ctx, cancel := context.WithCancel(ctx)
	ls.cancels = append(ls.cancels, cancel)

	indexes, descriptors := map[launcherKind][]int{}, 0
	for index, host := range hosts {
		kind := launcherFor(host, ls.cluster)
		indexes[kind] = append(indexes[kind], index)
		descriptors += descriptorsFor(kind)
	}
	if err := ls.account.ReserveForHosts(descriptors, len(hosts)); err != nil {
		for index := range hosts {
			ls.process.Loop.Defer(func() { done(index, nil, launch.OwnFault(err)) })
		}
		return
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
	release := func() { ls.account.Release(descriptorsFor(kind)) }
	go func() { // Close waits for what it has started.
		ls.enterDir()
		launcher.Start(ctx, hosts, func(i int, l *link.Link, err error) {
			eventLoop.Post(func() {
				if err != nil {
					release()
				}
				done(i, linkConn{l, eventLoop, ls.types, &ls.broadcast, release}, err)
			})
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
