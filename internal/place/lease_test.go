package place_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// leased returns the order for a job that has some of the slots into which a pool has divided a whole machine.
func leased(m machine, hostSlots int, slots []int, ranks int, env ...string) msg.Launch {
	launch := launchOf(ranks, env...)
	launch.Lease = &spec.Lease{Slots: slots, HostSlots: hostSlots, HostCPUs: m.mask}
	return launch
}

func TestALeaseIsTheMaskOfABinding(t *testing.T) {
	m, core := shape{sockets: 2, cores: 4, threads: 2}.build(), bind(spec.Core, 1)
	filling := mapped(core, spec.Socket, 1)
	filling.RankFills = true
	for name, test := range map[string]struct {
		how         spec.Placement
		hostSlots   int
		slots, want string
	}{
		"cores":                    {core, 8, "2,5", "4-5 | 10-11"},
		"threads":                  {bind(spec.Thread, 1), 8, "3", "6 | 7"},
		"two cores each":           {bind(spec.Core, 2), 8, "1-4", "2-5 | 6-9"},
		"a socket is cut":          {bind(spec.Socket, 1), 8, "2-5", "4-7 | 8-11"},
		"-map-by":                  {mapped(core, spec.Socket, 1), 8, "2-5", "4-5 | 8-9 | 6-7 | 10-11"},
		"-rank-by":                 {filling, 8, "2-5", "4-5 | 6-7 | 8-9 | 10-11"},
		"an even share":            {bind(spec.Core, spec.EvenShare), 4, "1-2", "4-7 | 8-11"},
		"a slot of several cores":  {core, 2, "1", "8-9"},
		"a slot for each thread":   {core, 16, "1,2,11", "2 | 4 | 7"},
		"two slots in one core":    {bind(spec.Core, 2), 16, "1,9", "2-3"},
		"more slots than CPUs":     {spec.Placement{RoundRobin: 2}, 32, "1,17", "2"},
		"more ranks than slots":    {core, 8, "6", "12-13 | 12-13"},
		"the whole host":           {bind(spec.Socket, 1), 2, "0-1", "0-7 | 8-15"},
		"too much for the host":    {bind(spec.Core, 9), 2, "0-1", "cannot place ranks by core:9: this job may use only 8"},
		"no binding":               {spec.Placement{}, 8, "2", ""},
		"listed CPUs stand":        {spec.Placement{CPULists: [][]int{{0}}}, 8, "2", "0"},
		"and so does -cpu-set":     {spec.Placement{Bind: core.Bind, CPUSet: cpus("0-3")}, 8, "6", "0-1"},
		"the cores of a host list": {spec.Placement{CPULists: [][]int{{9}, {3}, {5}}, ByHostList: true}, 3, "1-2", "3 | 5"},
	} {
		launch := leased(m, test.hostSlots, cpus(test.slots), strings.Count(test.want, "|")+1)
		if got := outcome(m, test.how, launch, cpusOf); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestALeaseDoesNotWidenTheJobsOwnMask(t *testing.T) {
	m := shape{sockets: 1, cores: 8, threads: 1}.build()
	for mask, want := range map[string]string{"3-7": "3", "6-7": "6-7"} {
		if got := outcome(m.masked(mask), bind(spec.Socket, 1), leased(m, 8, cpus("2-3"), 1), cpusOf); got != want {
			t.Errorf("under the mask %s: got %q, want %q", mask, got, want)
		}
	}
}

func TestBoundJobsOfAPoolShareNoCPU(t *testing.T) {
	parts := rapid.SampledFrom([]spec.Part{spec.Thread, spec.Core, spec.Cache(2, false), spec.NUMA, spec.Socket, spec.Machine})
	rapid.Check(t, func(t *rapid.T) {
		between := func(low, high int, name string) int { return rapid.IntRange(low, high).Draw(t, name) }
		m := shape{sockets: between(1, 2, "sockets"), cores: between(2, 4, "cores"), threads: between(1, 2, "threads"), interleaved: rapid.Bool().Draw(t, "interleaved")}.build()
		hostSlots := between(2, len(m.mask), "slots")
		slots := rapid.Permutation(slices.Clone(m.mask[:hostSlots])).Draw(t, "order")
		cut := between(1, hostSlots-1, "cut")
		owner := map[int]int{}
		for job, own := range [][]int{slots[:cut], slots[cut:]} {
			how := bind(parts.Draw(t, "-bind-to"), between(1, 3, "count"))
			if rapid.Bool().Draw(t, "maps") {
				how = mapped(how, parts.Draw(t, "-map-by"), between(1, 2, "count"))
			}
			seats, err := place.Seats(m, how, leased(m, hostSlots, slices.Sorted(slices.Values(own)), between(1, 2*len(own), "ranks")), nil)
			if err != nil {
				t.Fatal(err)
			}
			for _, seat := range seats {
				if len(seat.CPUs) == 0 {
					t.Fatal("a rank is unbound")
				}
				for _, cpu := range seat.CPUs {
					if other, isTaken := owner[cpu]; isTaken && other != job {
						t.Fatalf("both jobs have CPU %d", cpu)
					}
					owner[cpu] = job
				}
			}
		}
	})
}

func TestALeaseHasItsOwnGPUsAndTheCPUsNearThem(t *testing.T) {
	m := withGPUs(nvidia(1, 0, "A", right), nvidia(2, 1, "A", right), nvidia(3, 2, "A", left), nvidia(4, 3, "A", left))
	show := func(seat place.Seat) string {
		devices, _ := spec.Env(seat.Env).Lookup("CUDA_VISIBLE_DEVICES")
		return cpusOf(seat) + " " + devices
	}
	for _, test := range []struct {
		each                   int
		env, slots, gpus, want string
	}{
		{1, "A=", "3-4", "1-2", "4 1 | 3 2"},
		{1, "A=", "0", "1", "0 1"},
		{2, "A=", "6", "0,3", "6 0,3"},
		{1, "CUDA_VISIBLE_DEVICES=3,0", "5", "1", "5 0"},
	} {
		how, launch := bind(spec.Core, 1), leased(m, 8, cpus(test.slots), len(cpus(test.slots)), test.env)
		how.GPUs, launch.Lease.GPUs = &test.each, cpus(test.gpus)
		if got := outcome(m, how, launch, show); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestThreadsAreTheLeasesShareOfTheHost(t *testing.T) {
	m := shape{sockets: 1, cores: 12, threads: 1}.build()
	got := outcome(m, spec.Placement{Threads: spec.AutoThreads}, leased(m, 4, cpus("1-2"), 2), envOf)
	if want := "OMP_NUM_THREADS=3 | OMP_NUM_THREADS=3"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARankTakesASlotForEachCoreOrThread(t *testing.T) {
	for want, hows := range map[int][]spec.Placement{
		1: {{}, bind(spec.Socket, 2), bind(spec.Core, spec.EvenShare), {Threads: spec.AutoThreads}},
		3: {bind(spec.Core, 3), bind(spec.Thread, 3), {RoundRobin: 3}, {Threads: 3, Bind: span(spec.Core, 2)}},
	} {
		for _, how := range hows {
			if got := place.Width(how); got != want {
				t.Errorf("%+v takes %d slots, want %d", how, got, want)
			}
		}
	}
}
