package place_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// The sockets of a machine from withGPUs.
const left, right = "0-3", "4-7"

// A device adds a GPU to a machine.
type device func(m machine)

func withGPUs(devices ...device) machine {
	m := shape{sockets: 2, cores: 4, threads: 1}.build()
	for _, add := range devices {
		add(m)
	}
	return m
}

func nvidia(bus, minor int, model, near string) device {
	return func(m machine) {
		address := fmt.Sprintf("0000:%02x:00.0", bus)
		facts := fmt.Sprintf("Model: \t\t %s\nGPU UUID: \t GPU-%02xab-77\nBus Location: \t %s\nDevice Minor: \t %d", model, bus, address, minor)
		m.write("proc/driver/nvidia/gpus/"+address+"/information", facts)
		m.write("sys/bus/pci/devices/"+address+"/local_cpulist", near)
		m.write(fmt.Sprint("dev/nvidia", minor), "")
	}
}

// amd adds a node of the compute driver whose render device is no PCI device, as for a partition.
func amd(node, target int, near string) device {
	return func(m machine) {
		facts := "cpu_cores_count 0\nsimd_count 440\ngfx_target_version %d\nlocation_id %d\ndomain 0\ndrm_render_minor %d\nunique_id %d"
		m.write("sys/class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 8\nsimd_count 0\ndrm_render_minor 0")
		m.write(fmt.Sprintf("sys/class/kfd/kfd/topology/nodes/%d/properties", node), fmt.Sprintf(facts, target, node<<8|1, 128+node, node))
		m.write(fmt.Sprintf("sys/bus/pci/devices/0000:%02x:00.0/local_cpulist", node), near)
		m.write(fmt.Sprint("dev/dri/renderD", 128+node), "")
		m.write("dev/kfd", "")
	}
}

const amdCard, amdProcessor = 90010, 100306

func intel(minor int, address, near string, folders ...string) device {
	return func(m machine) {
		folder := fmt.Sprintf("sys/class/drm/renderD%d/device/", minor)
		m.write(folder+"vendor", "0x8086")
		m.write(folder+"uevent", "DRIVER=xe\nPCI_SLOT_NAME="+address)
		m.write(folder+"local_cpulist", near)
		for _, name := range folders {
			m.write(folder+name+"/id", "")
		}
		m.write(fmt.Sprint("dev/dri/renderD", minor), "")
	}
}

func file(name, text string) device { return func(m machine) { m.write(name, text) } }

// A guardedFS shows some files, but refuses to open them, as a cgroup does.
type guardedFS struct {
	fstest.MapFS
	denied []string
}

func (g guardedFS) Open(name string) (fs.File, error) {
	if slices.Contains(g.denied, name) {
		return nil, fs.ErrPermission
	}
	return g.MapFS.Open(name)
}

func (m machine) denying(names ...string) machine {
	m.FS = guardedFS{m.files, names}
	return m
}

// gpuSeats returns each rank's CPUs and variables. It writes the masks' names short, in env too.
func gpuSeats(m machine, how spec.Placement, each, ranks int, env string) string {
	names := []string{"CUDA=", "CUDA_VISIBLE_DEVICES=", "HIP=", "HIP_VISIBLE_DEVICES=", "ROCR=", "ROCR_VISIBLE_DEVICES=", "ZE=", "ZE_AFFINITY_MASK="}
	launch := launchOf(ranks, strings.Fields(strings.NewReplacer(names...).Replace(env))...)
	slices.Reverse(names)
	how.GPUs = &each
	return strings.NewReplacer(names...).Replace(outcome(m, how, launch, func(s place.Seat) string {
		return strings.TrimSpace(cpusOf(s) + " " + strings.TrimPrefix(envOf(s), "HYDRA_USER_PROVIDED_BINDING=1 "))
	}))
}

func TestGPUsAreDealtFromTheVariables(t *testing.T) {
	unknown, ofAMD := withGPUs(), withGPUs(amd(1, amdCard, left))
	for _, test := range []struct {
		m         machine
		each      int
		env, want string
	}{
		{unknown, 2, "CUDA=4,5,6,7", "CUDA=4,5 | CUDA=6,7"},
		{unknown, 2, "CUDA=4,5,6", "CUDA=4,5 | CUDA=6,4"},
		{unknown, 1, "CUDA=GPU-8a1f,MIG-77c0", "CUDA=GPU-8a1f | CUDA=MIG-77c0"},
		{unknown, 1, "CUDA=3,-1,2", "CUDA=3 | CUDA=3"},
		{unknown, 1, "ZE=0.0,0.1", "ZE=0.0 | ZE=0.1"},
		{unknown, 1, "ROCR=4,GPU-beef", "ROCR=4 | ROCR=GPU-beef"},
		{unknown, 2, "HIP=4,5,6,7", "ROCR=4,5 HIP=0,1 | ROCR=6,7 HIP=0,1"},
		{unknown, 1, "ROCR=4,5,6 HIP=2,1", "ROCR=6 HIP=0 | ROCR=5 HIP=0"},
		{unknown, 1, "ROCR=4,5 HIP=1,2", "ROCR=5 HIP=0 | ROCR=5 HIP=0"},
		{unknown, 1, "CUDA=2,3 ROCR=2,3 ZE=2,3", "CUDA=2 ZE=2 | CUDA=3 ZE=3"},
		{ofAMD, 1, "CUDA=2,3", "ROCR=2 CUDA=0 | ROCR=3 CUDA=0"},
		{ofAMD, 1, "CUDA=1,0 ROCR=2,3", "ROCR=3 CUDA=0 | ROCR=2 CUDA=0"},
		{ofAMD, 1, "CUDA=2,3 ROCR=2,3 GPU_DEVICE_ORDINAL=2,3", "ROCR=2 CUDA=0 GPU_DEVICE_ORDINAL=0 | ROCR=3 CUDA=0 GPU_DEVICE_ORDINAL=0"},
		{unknown, 0, "", "CUDA=-1 HIP=-1 ROCR=-1 ZE=-1 | CUDA=-1 HIP=-1 ROCR=-1 ZE=-1"},
		{unknown, 3, "CUDA=4,5", "-gpus-per-proc 3: too few GPUs are visible (CUDA=4,5)"},
		{unknown, 1, "CUDA=", "-gpus-per-proc 1: no GPU is visible with CUDA="},
		{ofAMD, 1, "ROCR= HIP=0", "-gpus-per-proc 1: no GPU is visible with ROCR="},
		{unknown, 1, "ROCR=4,5 HIP=4,5", "-gpus-per-proc 1: no GPU is visible with HIP=4,5"},
	} {
		if got := gpuSeats(test.m, spec.Placement{}, test.each, 2, test.env); got != test.want {
			t.Errorf("%d of %s:\n got %s\nwant %s", test.each, test.env, got, test.want)
		}
	}
}

func TestGPUsAreFoundInTheSystem(t *testing.T) {
	const none = "-gpus-per-proc 1: found no GPU on this host that can be opened"
	graphics := intel(128, "0000:00:02.0", left, "drm/card0/gt/gt0", "drm/card0/gt/gt1")
	arc, twoTiles := intel(140, "0000:03:00.0", left, "tile0"), intel(141, "0000:04:00.0", left, "tile0", "tile1")
	northbridge := file("sys/bus/pci/devices/0000:01:00.0/hwmon/hwmon3/in1_label", "vddnb")
	for name, test := range map[string]struct {
		m         machine
		env, want string
	}{
		"no device":            {withGPUs(arc, file("dev/nvidiactl", "")).without("dev/dri"), "", none},
		"no compute driver":    {withGPUs(amd(1, amdCard, left)).denying("dev/kfd"), "", none},
		"a sandbox":            {withGPUs(file("dev/nvidia3", ""), file("dev/nvidia12", "")), "ZE=", "CUDA=0 | CUDA=1 | CUDA=0"},
		"NVIDIA's in a cgroup": {withGPUs(nvidia(1, 0, "A", left), nvidia(2, 1, "A", left)).denying("dev/nvidia0"), "", "CUDA=0 | CUDA=0 | CUDA=0"},
		"AMD's in a cgroup":    {withGPUs(amd(1, amdCard, left), amd(2, amdCard, left)).denying("dev/dri/renderD129"), "", "ROCR=0 | ROCR=0 | ROCR=0"},
		"Intel's in a cgroup":  {withGPUs(arc, twoTiles).denying("dev/dri/renderD141"), "", "ZE=0 | ZE=0 | ZE=0"},
		"graphics alone":       {withGPUs(graphics), "", "ZE=0 | ZE=0 | ZE=0"},
		"AMD's graphics":       {withGPUs(amd(1, amdProcessor, left), amd(2, amdCard, left)), "", "ROCR=1 | ROCR=1 | ROCR=1"},
		"AMD's later graphics": {withGPUs(amd(1, 990000, left), northbridge, amd(2, amdCard, left)), "", "ROCR=1 | ROCR=1 | ROCR=1"},
		"another's card":       {withGPUs(amd(1, amdProcessor, left), arc), "", "ZE=0 | ZE=0 | ZE=0"},
		"cards come first":     {withGPUs(graphics, twoTiles), "", "ZE=0 | ZE=1 | ZE=0"},
		"by address":           {withGPUs(graphics, arc), "ZE_ENABLE_PCI_ID_DEVICE_ORDER=1", "ZE=1 ZE_ENABLE_PCI_ID_DEVICE_ORDER=1 | ZE=1 "},
		"tiles under i915":     {withGPUs(intel(129, "0000:29:00.0", left, "drm/card1/gt/gt0", "drm/card1/gt/gt1")), "", "ZE=0 | ZE=1 | ZE=0"},
		"whole cards":          {withGPUs(twoTiles), "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "ZE=0 ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE | ZE=0 "},
	} {
		if got := gpuSeats(test.m, spec.Placement{}, 1, 3, test.env); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestRanksAreBoundNearTheirGPUs(t *testing.T) {
	// The minor numbers do not follow the addresses, which are what CUDA goes by.
	four := func() machine {
		return withGPUs(nvidia(0x1a, 3, "A", right), nvidia(0x1b, 2, "A", right), nvidia(0x8a, 1, "A", left), nvidia(0x8b, 0, "A", left))
	}
	mixed := withGPUs(nvidia(1, 0, "A", right), nvidia(2, 1, "B", left))
	tiled := withGPUs(intel(128, "0000:9a:00.0", left, "tile0", "tile1"), intel(129, "0000:29:00.0", right, "tile0", "tile1"))
	core, bySocket := bind(spec.Core, 1), bind(spec.Core, 1)
	bySocket.Map = spec.Span{Part: spec.Socket, Count: 1}
	for name, test := range map[string]struct {
		m         machine
		how       spec.Placement
		each      int
		env, want string
	}{
		"cores":                  {four(), core, 1, "", "4 | 5 | 0 | 1 | 6 | 7 | 2 | 3 | 4"},
		"pairs of cores":         {four(), bind(spec.Core, 2), 1, "", "4-5 | 6-7 | 0-1 | 2-3"},
		"sockets":                {four(), bind(spec.Socket, 1), 1, "", "4-7 | 4-7 | 0-3 | 0-3"},
		"two GPUs each":          {four(), bind(spec.NUMA, 1), 2, "", "4-7 | 0-3"},
		"a scheduler's list":     {four(), core, 1, "CUDA=3,0 ROCR=3,0", "0 | 4"},
		"UUIDs":                  {four(), core, 1, "CUDA=GPU-1BAB,MIG-GPU-8aab-77/1/0", "4 | 0"},
		"a cgroup renumbers":     {four().denying("dev/nvidia3"), core, 1, "CUDA=0,1", "4 | 0"},
		"far before shared":      {four(), bind(spec.Core, 2), 1, "CUDA=0", "4-5 | 6-7 | 0-1 | 2-3 | 4-5"},
		"the far choose last":    {four().masked("0-4"), core, 1, "", "4 | 2 | 0 | 1"},
		"no near CPU is allowed": {four().masked(left), core, 1, "CUDA=0", "0 | 1"},
		"-map-by overrules":      {four(), bySocket, 1, "", "0 | 4 | 1 | 5"},
		"fastest first":          {mixed, core, 1, "CUDA=0,1", "0 | 1"},
		"mixed, by address":      {mixed, core, 1, "CUDA=0,1 CUDA_DEVICE_ORDER=PCI_BUS_ID", "4 | 0"},
		"AMD's nodes":            {withGPUs(amd(9, amdCard, right), amd(10, amdCard, left)), core, 1, "", "4 | 0"},
		"AMD's stacked lists":    {withGPUs(amd(1, amdCard, right), amd(2, amdCard, left)), core, 1, "ROCR=1,GPU-0000000000000001 HIP=1,0", "4 | 0"},
		"tiles":                  {tiled, core, 1, "", "4 | 5 | 0 | 1"},
		"tiles of whole cards":   {tiled, core, 1, "ZE=0.1,1.0 ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "4 | 0"},
	} {
		var got []string
		for seat := range strings.SplitSeq(gpuSeats(test.m, test.how, test.each, strings.Count(test.want, "|")+1, test.env), " | ") {
			got = append(got, strings.Fields(seat)[0])
		}
		if got := strings.Join(got, " | "); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
	if got, want := gpuSeats(mixed, core, 1, 1, ""), "4 CUDA=0 CUDA_DEVICE_ORDER=PCI_BUS_ID"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
