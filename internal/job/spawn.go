package job

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// parentPort is the variable by which Open MPI's children find the ranks that have spawned them.
const parentPort = "OMPI_PARENT_PORT"

// A spawner is a rank that waits for the group that it asked for.
type spawner struct {
	msg.Spawn
	node  int
	space string
}

func (j *Job) spawn(node int, request msg.Spawn) {
	g, _ := j.find(request.Proc)
	if g == nil || j.phase != running {
		return
	}
	by := &spawner{Spawn: request, node: node, space: g.spaceName}
	if j.plan.Arrival != place.Started {
		j.refuseSpawn(by, "pmiserv starts no ranks")
		return
	}
	if request.Refusal != "" {
		j.refuseSpawn(by, request.Refusal)
		return
	}
	parent := g.apps[spec.AppNumbers(g.apps, []int{request.Rank})[0]]
	apps, room := make([]spec.App, len(request.Commands)), spec.MaxRanks-j.live
	for i, command := range request.Commands {
		if room -= command.Ranks; room < 0 {
			j.refuseSpawn(by, fmt.Sprintf("the job would pass the limit of %d ranks", spec.MaxRanks))
			return
		}
		if apps[i] = spawnedApp(parent, command); request.ByPMIx {
			apps[i].PMIx = spec.Always
		}
	}
	if err := j.plan.CheckRoom(apps); err != nil {
		j.refuseSpawn(by, err.Error())
	} else if err := j.launch(apps, by); err != nil {
		j.refuseSpawn(by, err.Error())
	}
}

// spawnedApp runs a command as its parent was run, but for what its info keys say.
func spawnedApp(parent spec.App, command msg.Command) spec.App {
	app := parent
	app.Ranks, app.Args, app.Hosts = command.Ranks, command.Args, command.Hosts
	if dir := command.Info["wdir"]; filepath.IsAbs(dir) {
		app.Dir = dir
	} else if dir != "" {
		app.Dir = filepath.Join(parent.Dir, dir)
	}
	// Open MPI 4 passes on all of the parent's own OMPI_ variables. Only the port is meant for the children.
	passed := spec.Env(command.Env)
	for _, entry := range passed.WithoutOuterJob() {
		name, value, _ := strings.Cut(entry, "=")
		app.Env = app.Env.With(name, value)
	}
	if port, found := passed.Lookup(parentPort); found {
		app.Env = app.Env.With(parentPort, port)
	}
	app.Path = slices.Concat(filepath.SplitList(command.Info["path"]), parent.Path)
	return app
}

func (j *Job) refuseSpawn(by *spawner, cause string) {
	j.order(by.node, msg.Answer{Proc: by.Proc, ID: by.ID, Failure: cause})
	if !j.spawnRefused { // MPI libraries drop the cause; once is enough, since a program may try again and again
		j.spawnRefused = true
		j.notify(fmt.Sprintf("%v could not spawn: %s", by.Proc, cause))
	}
}

func (j *Job) groupLaunched(report msg.Launched) {
	g := j.groups[report.Index]
	if g == nil {
		return
	}
	g.linksMPI, g.runsMPI = g.linksMPI || report.LinksMPI, g.runsMPI || report.RunsMPI
	g.wrapsMPI = g.wrapsMPI || report.WrapsMPI
	if g.launching--; g.launching == 0 && g.spawner == nil {
		j.beginStdin(g)
		j.beginCheckpoints(g)
	} else if g.launching == 0 {
		j.order(g.spawner.node, msg.Answer{Proc: g.spawner.Proc, ID: g.spawner.ID, Pair: kvs.Pair{Key: g.launch.Namespace, Value: g.spaceName}})
		g.spawner = nil
		j.retireIfEnded(g)
	}
}

func (j *Job) launchFailed(report msg.LaunchFailed) {
	switch g := j.groups[report.Index]; {
	case g == nil || j.phase != running:
	case g.spawner == nil:
		j.history.isFinal = true
		j.fail(failure{status: report.Status, cause: report.Cause, isFault: true})
	default:
		j.refuseSpawn(g.spawner, report.Cause)
		j.suspects.clearGroup(g, certain, awaitingExit, awaitingSignal, awaitingGroup)
		j.retire(g)
	}
}
