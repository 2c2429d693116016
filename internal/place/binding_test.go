package place_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

func span(part spec.Part, count int) spec.Span { return spec.Span{Part: part, Count: count} }

func bind(part spec.Part, count int) spec.Placement { return spec.Placement{Bind: span(part, count)} }

func mapped(how spec.Placement, part spec.Part, count int) spec.Placement {
	how.Map = span(part, count)
	return how
}

func checkCPUs(t *testing.T, m machine, how spec.Placement, want string) {
	t.Helper()
	if got := outcome(m, how, launchOf(strings.Count(want, "|")+1), cpusOf); got != want {
		t.Errorf("mask %s, %+v:\n got %s\nwant %s", spec.Ranges(m.mask), how, got, want)
	}
}

// Hydra 5.0.2 gives these with HWLOC_SYNTHETIC='pack:2 [numa] l3:1 l2:2 core:2 pu:2'.
func TestTheOrderIsHydras(t *testing.T) {
	m := shape{sockets: 2, cores: 4, threads: 2}.build()
	checkCPUs(t, m, bind(spec.Core, 1), "0-1 | 2-3 | 4-5 | 6-7 | 8-9")
	checkCPUs(t, m, bind(spec.Core, 3), "0-5 | 6-11 | 0-1,12-15 | 2-7")
	checkCPUs(t, m, mapped(bind(spec.Core, 1), spec.Socket, 1), "0-1 | 8-9 | 2-3 | 10-11 | 4-5 | 12-13")
	checkCPUs(t, m, mapped(bind(spec.Core, 2), spec.Socket, 1), "0-3 | 8-11 | 4-7 | 12-15")
	checkCPUs(t, m, mapped(bind(spec.Core, 1), spec.Core, 2), "0-1 | 4-5 | 8-9 | 12-13")
	checkCPUs(t, m, mapped(bind(spec.Core, 2), spec.Core, 1), "0-3 | 2-5 | 4-7 | 6-9")
	checkCPUs(t, m, mapped(bind(spec.Core, 2), spec.Thread, 1), "0-3 | 0-3 | 2-5 | 2-5")
	checkCPUs(t, m, mapped(bind(spec.Socket, 1), spec.Core, 2), "0-7 | 0-7 | 8-15 | 8-15 | 0-7 | 0-7")
	checkCPUs(t, m, mapped(bind(spec.Thread, 1), spec.Core, 1), "0 | 2 | 4 | 6 | 8")
}

func TestRanksInARowFillEachPart(t *testing.T) {
	m, how := shape{sockets: 2, cores: 4, threads: 1}.build(), mapped(bind(spec.Core, 1), spec.Socket, 1)
	how.MapFill = 2
	checkCPUs(t, m, how, "0 | 1 | 4 | 5 | 2 | 3 | 6 | 7 | 0")
}

func TestInterleavedNumbers(t *testing.T) {
	for _, oldNames := range []bool{false, true} {
		m := shape{sockets: 2, cores: 2, threads: 2, interleaved: true, oldNames: oldNames}.build()
		checkCPUs(t, m, bind(spec.Thread, 1), "0 | 4 | 2 | 6 | 1 | 5 | 3 | 7 | 0")
		checkCPUs(t, m, spec.Placement{RoundRobin: 1}, "0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 0")
		for _, part := range []spec.Part{spec.Core, "l1cache"} {
			checkCPUs(t, m, bind(part, 1), "0,4 | 2,6 | 1,5 | 3,7 | 0,4")
		}
		for _, part := range []spec.Part{spec.Socket, spec.NUMA, "l1icache", "l2cache", "l3cache"} {
			checkCPUs(t, m, bind(part, 1), "0,2,4,6 | 1,3,5,7 | 0,2,4,6")
		}
		checkCPUs(t, m, bind(spec.Machine, 1), "0-7 | 0-7")
	}
}

func TestAMaskCutsThroughParts(t *testing.T) {
	m := shape{sockets: 2, cores: 4, threads: 2}.build().masked("1-4,15")
	checkCPUs(t, m, bind(spec.Core, 1), "1 | 2-3 | 4 | 15 | 1")
	checkCPUs(t, m, bind(spec.Socket, 1), "1-4 | 15 | 1-4")
	checkCPUs(t, m, mapped(bind(spec.Core, 1), spec.Socket, 1), "1 | 15 | 2-3 | 15")
	checkCPUs(t, m, spec.Placement{RoundRobin: 1}, "1 | 2 | 3 | 4 | 15 | 1")
	checkCPUs(t, m, spec.Placement{CPUSet: cpus("3-4")}, "3-4 | 3-4")
	checkCPUs(t, m, spec.Placement{CPUSet: cpus("3-4"), Bind: span(spec.Core, 1)}, "3 | 4 | 3")
	checkCPUs(t, m, spec.Placement{CPULists: [][]int{{1, 15}, {2}}}, "1,15 | 2 | 1,15")

	checkCPUs(t, m, spec.Placement{CPUSet: cpus("4-5")}, "-cpu-set names CPU 5, but this job may use only 1-4,15")
	checkCPUs(t, m, spec.Placement{CPULists: [][]int{{1}, {0}}}, "-bind-to user names CPU 0, but this job may use only 1-4,15")
	checkCPUs(t, m, bind(spec.Core, 5), "cannot place ranks by core:5: this job may use only 4")
	if count, err := place.CountParts(m, spec.Socket, spec.Placement{CPUSet: cpus("1-2")}); count != 1 || err != nil {
		t.Errorf("%d sockets (%v) have CPUs 1-2, want 1", count, err)
	}
}

func TestGapsInSysfs(t *testing.T) {
	build := shape{sockets: 2, cores: 2, threads: 2}.build

	offline := build().without("/cpu2/", "/cpu3/").masked("0-1,4-7")
	checkCPUs(t, offline, bind(spec.Core, 1), "0-1 | 4-5 | 6-7 | 0-1")

	memoryAlone := build()
	memoryAlone.write("sys/devices/system/node/node10/cpulist", "")
	checkCPUs(t, memoryAlone, bind(spec.NUMA, 1), "0-3 | 4-7 | 0-3")
	checkCPUs(t, build().without("/node/"), bind(spec.NUMA, 1), "0-7 | 0-7")

	hybrid := build().without("cpu0/cache/index3", "cpu1/cache/index3", "cpu2/cache/index3", "cpu3/cache/index3")
	checkCPUs(t, hybrid, mapped(bind("l3cache", 1), spec.Core, 1), "4-7 | 4-7")
	checkCPUs(t, build().without("/cache/"), bind("l2cache", 1), "cannot place ranks by l2cache: Linux shows none for this job's CPUs")

	none := build().without("sys/").masked("0-1,5000")
	checkCPUs(t, none, bind(spec.Core, 1), "0 | 1 | 5000")
	checkCPUs(t, none, bind(spec.Socket, 1), "0-1,5000")
}

func TestNoBindingLeavesTheMask(t *testing.T) {
	parts := rapid.SampledFrom([]spec.Part{spec.Thread, spec.Core, "l2cache", "l3cache", spec.NUMA, spec.Socket, spec.Machine})
	few := rapid.IntRange(1, 3)
	rapid.Check(t, func(t *rapid.T) {
		m := shape{
			sockets: few.Draw(t, "sockets"), cores: few.Draw(t, "cores"), threads: few.Draw(t, "threads"),
			interleaved: rapid.Bool().Draw(t, "interleaved"),
		}.build()
		m.mask = slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.SampledFrom(m.mask), 1, len(m.mask), rapid.ID).Draw(t, "mask")))
		fitting := func(name string) (s spec.Span, count int) {
			s.Part = parts.Draw(t, name)
			count, _ = place.CountParts(m, s.Part, spec.Placement{})
			s.Count = rapid.IntRange(1, count).Draw(t, name+" count")
			return s, count
		}
		var how spec.Placement
		var places int
		how.Bind, places = fitting("bind")
		if rapid.Bool().Draw(t, "is mapped") {
			how.Map, _ = fitting("map")
			how.MapFill = few.Draw(t, "fill")
		}
		seats, err := place.Seats(m, how, launchOf(60), nil)
		if err != nil {
			t.Fatal(err)
		}
		taken := map[int]bool{}
		for rank, seat := range seats {
			if count, err := place.CountParts(m, how.Bind.Part, spec.Placement{CPUSet: seat.CPUs}); err != nil || count != how.Bind.Count || !slices.IsSorted(seat.CPUs) {
				t.Fatalf("rank %d has CPUs %v, in %d parts: %v", rank, seat.CPUs, count, err)
			}
			for _, cpu := range seat.CPUs {
				if !slices.Contains(m.mask, cpu) {
					t.Fatalf("rank %d has CPU %d", rank, cpu)
				}
				if taken[cpu] && how.MapFill == 0 && rank < places/how.Bind.Count {
					t.Fatalf("rank %d shares CPU %d while places are free", rank, cpu)
				}
				taken[cpu] = true
			}
		}
	})
}

func BenchmarkSeats(b *testing.B) {
	m, launch := shape{sockets: 2, cores: 16, threads: 2}.build(), launchOf(4096)
	for b.Loop() {
		if _, err := place.Seats(m, mapped(bind(spec.Core, 1), spec.Socket, 1), launch, nil); err != nil {
			b.Fatal(err)
		}
	}
}
