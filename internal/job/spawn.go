package job

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/eventlog"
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
	node  *node
	space string // the name of its group's
}

func (st *starter) spawn(n *node, request msg.Spawn) {
	r := st.roster.find(request.Proc)
	if r == nil || st.verdict.phase != running {
		return
	}
	by := &spawner{Spawn: request, node: n, space: r.group.launch.Space}
	apps, err := st.appsOf(r, request)
	if err == nil {
		err = st.launch(apps, by)
	}
	if err != nil {
		st.refuseSpawn(by, err.Error())
		return
	}
	st.step.log(eventlog.Spawned{Group: st.groups - 1, Size: spec.Size(apps), ParentRank: by.Rank, ParentGroup: by.Group})
	if request.ID.Service == msg.PMIx {
		st.introduceGroups()
	}
}

// appsOf returns the programs that a spawn is to start, or why it is refused.
func (st *starter) appsOf(parent *rank, request msg.Spawn) ([]spec.App, error) {
	if st.plan.Arrival != place.Started {
		return nil, errors.New("pmiserv starts no ranks")
	}
	if request.Refusal != "" {
		return nil, errors.New(request.Refusal)
	}
	parentApps := parent.group.launch.Apps
	parentApp := parentApps[spec.AppNumbers(parentApps, []int{parent.number})[0]].Whole()
	var sharer spec.AppSharer
	apps, room := make([]spec.App, len(request.Commands)), spec.MaxRanks-st.roster.live
	for i, command := range request.Commands {
		room -= command.Ranks
		if room < 0 {
			return nil, fmt.Errorf("the job would pass the limit of %d ranks", spec.MaxRanks)
		}
		apps[i] = sharer.Share(spawnedApp(parentApp, command))
		if request.ID.Service == msg.PMIx {
			apps[i].PMIx = spec.Always
		}
	}
	return apps, st.plan.CheckRoom(apps)
}

// spawnedApp runs a command as its parent was run, but for what its info keys say.
func spawnedApp(parent spec.App, command msg.Command) spec.App {
	app := parent
	app.Ranks, app.Args, app.Hosts = command.Ranks, command.Args, command.Hosts
	app.Dealing, app.Placement = command.Dealing, command.Placement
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
	if prefix := command.Info["ompi_prefix"]; prefix != "" {
		app.Env = app.Env.WithFirstFolder("PATH", prefix+"/bin").WithFirstFolder("LD_LIBRARY_PATH", prefix+"/lib")
	}
	app.Path = slices.Concat(filepath.SplitList(command.Info["path"]), parent.Path)
	return app
}

// introduceGroups has every node that has a rank know every group. PMIx needs that for groups to connect across nodes.
// PMI's clients do it among themselves.
func (st *starter) introduceGroups() {
	groups := st.roster.inOrder()
	hasRanks := map[*node]bool{}
	for _, g := range groups {
		for _, s := range g.shares {
			hasRanks[s.node] = true
		}
	}
	for _, g := range groups {
		knows := map[*node]bool{}
		for _, n := range g.introduced {
			knows[n] = true
		}
		for _, n := range st.nodes.all {
			if hasRanks[n] && g.shareOn[n] == nil && !knows[n] {
				g.introduced = append(g.introduced, n)
				st.nodes.order(n, msg.Introduce{Launch: g.launch})
			}
		}
	}
}

// answerSpawn is for when all ranks of a spawned group have started.
func (st *starter) answerSpawn(g *group) {
	by := g.spawner
	g.spawner = nil
	st.nodes.order(by.node, msg.Answer{Proc: by.Proc, ID: by.ID, Pair: kvs.Pair{Key: strconv.Itoa(g.index), Value: g.launch.Space}})
}

// refuseSpawn tells the user too, since MPI libraries drop the cause. Once is enough, since a program may try again and again.
func (st *starter) refuseSpawn(by *spawner, cause string) {
	st.nodes.order(by.node, msg.Answer{Proc: by.Proc, ID: by.ID, Failure: cause})
	if !st.toldOfRefusal {
		st.toldOfRefusal = true
		st.step.notify(fmt.Sprintf("%v could not spawn: %s", by.Proc, cause))
	}
}
