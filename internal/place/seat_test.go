package place_test

import (
	"testing"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

func TestThreadsAreSetOnlyWhenAskedForAndWithoutReadingSysfs(t *testing.T) {
	m := machine{System: sys.System{FS: unreadable{t}}, mask: cpus("0-6")}
	auto, torch := spec.Placement{Threads: spec.AutoThreads}, spec.Placement{Torch: true}
	mixed := launchOf(2)
	mixed.Apps = []spec.App{
		{Ranks: 1, Env: spec.Env{"OMP_NUM_THREADS=9"}, Given: []string{"OMP_NUM_THREADS"}},
		{Ranks: 1, Env: spec.Env{"OMP_NUM_THREADS=9"}},
	}
	crowded := launchOf(1)
	crowded.Neighbors = 8
	threadsOf := func(s place.Seat) string {
		threads, _ := spec.Env(s.Env).Lookup("OMP_NUM_THREADS")
		return threads
	}
	for _, test := range []struct {
		how    spec.Placement
		launch msg.Launch
		want   string
	}{
		{spec.Placement{}, launchOf(2), " | "},
		{spec.Placement{Threads: 5}, mixed, " | 5"},
		{auto, launchOf(1), "7"},
		{auto, launchOf(2), "3 | 3"},
		{auto, mixed, " | 3"},
		{auto, crowded, "1"},
		{spec.Placement{Threads: spec.AutoThreads, CPUSet: cpus("0-3")}, launchOf(2), "2 | 2"},
		{spec.Placement{Threads: spec.AutoThreads, CPULists: [][]int{cpus("0-3"), cpus("4-6")}}, launchOf(3), "2 | 3 | 2"},
		{torch, launchOf(2), "3 | 3"},
		{torch, launchOf(1), ""},
		{torch, mixed, " | "},
	} {
		if got := outcome(m, test.how, test.launch, threadsOf); got != test.want {
			t.Errorf("%+v: got %q, want %q", test.how, got, test.want)
		}
	}
}

func TestSeatsGoByTurnOnTheMachine(t *testing.T) {
	launch, how := launchOf(2, "CUDA_VISIBLE_DEVICES=0,1,2,3"), bind(spec.Core, 1)
	launch.Turns, how.GPUs = []int{1, 3}, new(1)
	got := outcome(shape{sockets: 1, cores: 4, threads: 1}.build(), how, launch, func(s place.Seat) string { return cpusOf(s) + " " + s.Env[1] })
	if want := "1 CUDA_VISIBLE_DEVICES=1 | 3 CUDA_VISIBLE_DEVICES=3"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
