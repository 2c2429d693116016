package place_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

func listOf(names ...string) (list []spec.Host) {
	for _, name := range names {
		list = append(list, spec.Host{Name: name, Slots: 1})
	}
	return list
}

func onCore(server string, core int) spec.Host {
	return spec.Host{Name: server, Server: server, Address: "s", Slots: 1, Placement: &spec.Placement{CPULists: [][]int{{core}}}}
}

func TestEntriesBecomeNodes(t *testing.T) {
	what := spec.Job{Cluster: spec.Cluster{Login: "me", Alias: "n7"}, Node: spec.Node{Placement: spec.Placement{Torch: true, RoundRobin: 1}}}
	what.Hosts = append(listOf("a", "localhost", "A", "127.0.1.1", "::1", "head", "HEAD.org", "n7", "127.example"),
		spec.Host{Name: "head", User: "me", Slots: 1}, spec.Host{Name: "head", User: "you", Slots: 1},
		onCore("s:1", 3), onCore("s:2", 0), onCore("s:1", 1))
	want := []spec.Host{
		{Name: "a", Slots: 2},
		{Name: "head.org", Slots: 7, Local: true},
		{Name: "127.example", Slots: 1},
		{Name: "head", User: "you", Slots: 1},
		{Name: "s:1", Server: "s:1", Address: "s", Slots: 2, Placement: &spec.Placement{ByHostList: true, Torch: true, CPULists: [][]int{{3}, {1}}}},
		{Name: "s:2", Server: "s:2", Address: "s", Slots: 1, Placement: &spec.Placement{ByHostList: true, Torch: true, CPULists: [][]int{{0}}}},
	}
	if diff := cmp.Diff(want, place.New(what, "head.org").Hosts); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestEachProgramGetsTheCoresThatItNames(t *testing.T) {
	what := spec.Job{Hosts: []spec.Host{onCore("s:1", 0), onCore("s:1", 1)}, Apps: []spec.App{
		{Ranks: 1}, {Ranks: 3, Hosts: []spec.Host{onCore("s:1", 5), onCore("s:2", 6)}},
		{Ranks: 2}, {Ranks: 1, Hosts: []spec.Host{onCore("s:2", 7)}}, {Ranks: 1, Hosts: listOf("a")},
	}}
	hosts := place.New(what, "head").Hosts
	got := [][][]int{hosts[0].Placement.CPULists, hosts[1].Placement.CPULists}
	if diff := cmp.Diff([][][]int{{{0}, {5}, {5}, {1}, {0}, {1}, {0}}, {{6}, {7}}}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestASpawnFindsListedHostsAndAddsOthers(t *testing.T) {
	plan := place.New(spec.Job{Hosts: []spec.Host{{Name: "a", User: "u", Slots: 1}, onCore("s:1", 0)}}, "head")
	earlier := plan
	if got := plan.Deal(2, []spec.App{{Ranks: 5, Hosts: listOf("new", "s", "a", "localhost")}}); !slices.Equal(got, []int{2, 1, 0, 3, 2}) {
		t.Errorf("the nodes are %v", got)
	}
	if got := earlier.Deal(2, []spec.App{{Ranks: 2, Hosts: listOf("other", "new")}}); !slices.Equal(got, []int{2, 3}) {
		t.Errorf("in a copy, the nodes are %v", got)
	}
	if got := plan.Deal(7, []spec.App{{Ranks: 2}}); !slices.Equal(got, []int{1, 0}) || plan.Hosts[2].Name != "new" || !plan.Hosts[3].Local {
		t.Errorf("a spawn without hosts goes to %v of %v", got, plan.Hosts)
	}
}

func TestThePlanHasRoomForSoManyHosts(t *testing.T) {
	names := make([]string, spec.MaxHosts)
	for i := range names {
		names[i] = "n" + strconv.Itoa(i)
	}
	plan := place.New(spec.Job{}, "head")
	if err := plan.CheckRoom([]spec.App{{Hosts: listOf(names...)}}); err == nil {
		t.Error("one too many was allowed")
	}
	if err := plan.CheckRoom([]spec.App{{Hosts: listOf(names[1:]...)}}); err != nil || len(plan.Hosts) != 1 {
		t.Errorf("error %v, and %d hosts after a mere check", err, len(plan.Hosts))
	}
}

func TestEachRoundFillsEverySlotOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		what := spec.Job{Dealing: spec.Dealing{ByNode: rapid.Bool().Draw(t, "byNode")}}
		slots, total := map[string]int{}, 0
		for _, name := range rapid.SliceOfN(rapid.StringMatching("[a-e]"), 1, 8).Draw(t, "names") {
			count := rapid.IntRange(1, 5).Draw(t, "slots")
			what.Hosts, total = append(what.Hosts, spec.Host{Name: name, Slots: count}), total+count
			slots[name] += count
		}
		plan := place.New(what, "head")
		whole := plan.Deal(0, []spec.App{{Ranks: 2 * total}})
		ranks := map[string]int{}
		for _, node := range whole[:total] {
			ranks[plan.Hosts[node].Name]++
		}
		if !cmp.Equal(ranks, slots) || len(plan.Hosts) != len(slots) || !slices.Equal(whole[:total], whole[total:]) {
			t.Fatalf("%v over %v", whole, plan.Hosts)
		}
		first := rapid.IntRange(1, 2*total-1).Draw(t, "first")
		head, tail := spec.App{Ranks: first}, spec.App{Ranks: 2*total - first}
		programs, spawned := plan.Deal(0, []spec.App{head, tail}), plan.Deal(first, []spec.App{tail})
		if !slices.Equal(programs, whole) || !slices.Equal(spawned, whole[first:]) {
			t.Fatalf("%v in two programs is %v, and its spawned end %v", whole, programs, spawned)
		}
	})
}
