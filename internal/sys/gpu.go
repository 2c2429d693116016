package sys

import (
	"io/fs"
	"path"
	"strings"
)

// GPUs counts the devices of each vendor that have a file in /dev, since a container sees all of its host's in sysfs.
func (s System) GPUs() (nvidia, amd, intel int) {
	glob := func(pattern string) []string {
		names, _ := fs.Glob(s.FS, pattern) // fails only for a bad pattern
		return names
	}
	// The compute driver lists each partition of a GPU, as ROCm does, and the CPUs, which have no SIMD units.
	for _, file := range glob("sys/class/kfd/kfd/topology/nodes/*/properties") {
		properties := map[string]string{}
		for line := range strings.Lines(s.text(file)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			properties[name] = value
		}
		if _, err := fs.Stat(s.FS, "dev/dri/renderD"+properties["drm_render_minor"]); err == nil && properties["simd_count"] != "0" {
			amd++
		}
	}
	const intelVendorID = "0x8086"
	for _, device := range glob("dev/dri/renderD[0-9]*") {
		if s.text("sys/class/drm/"+path.Base(device)+"/device/vendor") == intelVendorID {
			intel++
		}
	}
	return len(glob("dev/nvidia[0-9]*")), amd, intel
}
