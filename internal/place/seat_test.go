package place_test

import (
	"strings"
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

// dealGPUs writes the variables' names short.
func dealGPUs(m machine, each int, env string) string {
	env = strings.NewReplacer("ZE=", "ZE_AFFINITY_MASK=", "=", "_VISIBLE_DEVICES=").Replace(env)
	launch := launchOf(2, strings.Fields(env)...)
	return strings.NewReplacer("_VISIBLE_DEVICES=", "=", "_AFFINITY_MASK=", "=").Replace(outcome(m, spec.Placement{GPUs: &each}, launch, envOf))
}

func TestGPUsAreDealtFromTheVariables(t *testing.T) {
	m := machine{System: sys.System{FS: unreadable{t}}}
	for _, test := range []struct {
		each      int
		env, want string
	}{
		{2, "CUDA=4,5,6,7", "CUDA=4,5 | CUDA=6,7"},
		{2, "CUDA=4,5,6", "CUDA=4,5 | CUDA=6,4"},
		{1, "CUDA=GPU-8a1f,MIG-77c0", "CUDA=GPU-8a1f | CUDA=MIG-77c0"},
		{1, "CUDA=3,-1,2", "CUDA=3 | CUDA=3"},
		{1, "ZE=0.0,0.1", "ZE=0.0 | ZE=0.1"},
		{1, "ROCR=4,GPU-beef", "ROCR=4 | ROCR=GPU-beef"},
		{1, "ROCR=4,5,6 HIP=2,1", "HIP=2 ROCR=4,5,6 | HIP=1 ROCR=4,5,6"},
		{1, "ROCR=4,5 HIP=1,2", "HIP=1 ROCR=4,5 | HIP=1 ROCR=4,5"},
		{1, "CUDA=2,3 ROCR=2,3 ZE=2,3", "CUDA=2 ROCR=2,3 ZE=2 | CUDA=3 ROCR=2,3 ZE=3"},
		{0, "", "CUDA=-1 HIP=-1 ZE=-1 | CUDA=-1 HIP=-1 ZE=-1"},
		{3, "CUDA=4,5", "-gpus-per-proc 3: too few GPUs are visible (CUDA=4,5)"},
		{1, "CUDA=", "-gpus-per-proc 1: no GPU is visible with CUDA="},
		{1, "ROCR=4,5 HIP=4,5", "-gpus-per-proc 1: no GPU is visible with HIP=4,5"},
	} {
		if got := dealGPUs(m, test.each, test.env); got != test.want {
			t.Errorf("%d of %s:\n got %s\nwant %s", test.each, test.env, got, test.want)
		}
	}
}

func TestGPUsAreFoundInTheSystem(t *testing.T) {
	m := shape{sockets: 1, cores: 1, threads: 1}.build()
	check := func(want string) {
		t.Helper()
		if got := dealGPUs(m, 1, "ZE="); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	m.write("sys/class/drm/renderD128/device/vendor", "0x8086")
	m.write("dev/nvidiactl", "")
	check("-gpus-per-proc 1: found no GPU on this host")

	m.write("dev/dri/renderD128", "")
	check("ZE=0 | ZE=0")

	m.write("sys/class/kfd/kfd/topology/nodes/0/properties", "simd_count 0\ndrm_render_minor 0")
	m.write("sys/class/kfd/kfd/topology/nodes/1/properties", "simd_count 440\ndrm_render_minor 129")
	m.write("sys/class/kfd/kfd/topology/nodes/2/properties", "simd_count 440\ndrm_render_minor 130")
	m.write("dev/dri/renderD130", "")
	check("HIP=0 | HIP=0")
	m.write("dev/dri/renderD129", "")
	check("HIP=0 | HIP=1")

	m.write("dev/nvidia3", "") // A container's devices keep their host's numbers, but CUDA counts from 0.
	m.write("dev/nvidia12", "")
	check("CUDA=0 | CUDA=1")
}
