package sys

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/spec"
)

const (
	pciFolder = "sys/bus/pci/devices/"
	drmFolder = "sys/class/drm/"
)

// GPUs returns the devices that this process can open, since a container or a cgroup still sees all of its host's in
// sysfs. NVIDIA's and Intel's are in the order of their PCI addresses, and AMD's in that of its compute driver.
func (s System) GPUs() []spec.GPU { return slices.Concat(s.nvidiaGPUs(), s.amdGPUs(), s.intelGPUs()) }

// nvidiaGPUs does not open the devices: that would start each GPU that no daemon keeps awake, which takes seconds.
func (s System) nvidiaGPUs() (gpus []spec.GPU) {
	described := s.glob("proc/driver/nvidia/gpus/*/information")
	for _, file := range described {
		facts := s.fields(file, ":")
		if s.mayOpen("dev/nvidia" + facts["Device Minor"]) {
			near := s.cpusNear(pciFolder + path.Base(path.Dir(file)))
			gpus = append(gpus, spec.GPU{Vendor: spec.NVIDIA, Model: facts["Model"], UUID: facts["GPU UUID"], CPUs: near})
		}
	}
	if len(described) > 0 {
		return gpus
	}
	for _, device := range s.glob("dev/nvidia[0-9]*") { // A sandbox may have the devices and not their descriptions.
		if s.mayOpen(device) {
			gpus = append(gpus, spec.GPU{Vendor: spec.NVIDIA})
		}
	}
	return gpus
}

// amdGPUs reads the compute driver's nodes, as ROCm does. They are the partitions of GPUs, and CPUs, which have no SIMD units.
func (s System) amdGPUs() (gpus []spec.GPU) {
	if !s.mayOpen("dev/kfd") {
		return nil
	}
	nodes := s.glob("sys/class/kfd/kfd/topology/nodes/*/properties")
	slices.SortStableFunc(nodes, func(a, b string) int { return cmp.Compare(len(a), len(b)) }) // Node 10 follows node 9.
	for _, file := range nodes {
		facts := s.fields(file, " ")
		number := func(name string) uint64 {
			n, _ := strconv.ParseUint(facts[name], 10, 64) // What an older driver lacks counts as 0.
			return n
		}
		render := "renderD" + facts["drm_render_minor"]
		if number("simd_count") == 0 || !s.opens("dev/dri/"+render) {
			continue
		}
		device := drmFolder + render + "/device"
		if s.text(device+"/vendor") == "" { // A further partition is no PCI device. Its number stands in place of the function's.
			location := number("location_id")
			device = fmt.Sprintf("%s%04x:%02x:%02x.0", pciFolder, number("domain"), location>>8&0xff, location>>3&0x1f)
		}
		gpu := spec.GPU{Vendor: spec.AMD, CPUs: s.cpusNear(device)}
		gpu.Integrated = number("cpu_cores_count") > 0 || isAPUTarget(number("gfx_target_version")) || s.hasNorthbridge(device)
		if id := number("unique_id"); id != 0 {
			gpu.UUID = fmt.Sprintf("GPU-%016x", id)
		}
		gpus = append(gpus, gpu)
	}
	return gpus
}

// isAPUTarget knows the instruction sets that AMD has used only in processors. 100306 is gfx1036.
func isAPUTarget(version uint64) bool {
	return slices.Contains([]uint64{90002, 90009, 90012, 100303, 100305, 100306, 110003, 110500, 110501, 110502, 110503}, version)
}

// hasNorthbridge tells a later processor from a card: amdgpu shows that second voltage only for processors.
func (s System) hasNorthbridge(device string) bool {
	return slices.ContainsFunc(s.glob(device+"/hwmon/hwmon*/in1_label"), func(label string) bool { return s.text(label) == "vddnb" })
}

func (s System) intelGPUs() (gpus []spec.GPU) {
	const vendorID, integratedAddress = "0x8086", "0000:00:02."
	byAddress := map[string]spec.GPU{}
	for _, file := range s.glob("dev/dri/renderD[0-9]*") {
		device := drmFolder + path.Base(file) + "/device"
		if s.text(device+"/vendor") != vendorID || !s.opens(file) {
			continue
		}
		link, _ := fs.ReadLink(s.FS, device)
		address := cmp.Or(s.fields(device+"/uevent", "=")["PCI_SLOT_NAME"], path.Base(cmp.Or(link, file)))
		gpu := spec.GPU{Vendor: spec.Intel, Integrated: strings.HasPrefix(address, integratedAddress), Tiles: 1, CPUs: s.cpusNear(device)}
		if !gpu.Integrated { // There, a second GT is the media engine.
			underXe, underI915 := s.glob(device+"/tile[0-9]*"), s.glob(device+"/drm/card[0-9]*/gt/gt[0-9]*")
			gpu.Tiles = max(1, len(underXe), len(underI915))
		}
		byAddress[address] = gpu
	}
	for _, address := range slices.Sorted(maps.Keys(byAddress)) {
		gpus = append(gpus, byAddress[address])
	}
	return gpus
}

// cpusNear takes the folder of a PCI device.
func (s System) cpusNear(device string) []int {
	list := s.text(device + "/local_cpulist")
	if list == "" {
		list = s.text("sys/devices/system/node/node" + s.text(device+"/numa_node") + "/cpulist")
	}
	cpus, _ := spec.ParseCPUs(list) // A missing file has none.
	return cpus
}

// mayOpen asks about a device without waking it. Linux's answer heeds the cgroup's rules as well as the file's mode.
func (s System) mayOpen(device string) bool {
	if _, isReal := s.FS.(rootFS); isReal {
		return unix.Access("/"+device, unix.R_OK|unix.W_OK) == nil
	}
	return s.opensForReading(device)
}

// opens also asks the device's driver.
func (s System) opens(device string) bool { return s.mayOpen(device) && s.opensForReading(device) }

func (s System) opensForReading(name string) bool {
	file, err := s.FS.Open(name)
	if err == nil {
		_ = file.Close()
	}
	return err == nil
}

// fields reads a file that has a name and a value on each line.
func (s System) fields(file, separator string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(s.text(file)) {
		name, value, _ := strings.Cut(line, separator)
		fields[name] = strings.TrimSpace(value)
	}
	return fields
}

func (s System) glob(pattern string) []string {
	names, _ := fs.Glob(s.FS, pattern) // It fails only for a bad pattern.
	return names
}
