package place

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/spec"
)

const (
	cudaDevices   = "CUDA_VISIBLE_DEVICES"
	hipDevices    = "HIP_VISIBLE_DEVICES"
	rocrDevices   = "ROCR_VISIBLE_DEVICES"
	openCLDevices = "GPU_DEVICE_ORDINAL"
	zeDevices     = "ZE_AFFINITY_MASK"

	// These change what the numbers in a mask mean.
	cudaOrder   = "CUDA_DEVICE_ORDER"
	zeHierarchy = "ZE_FLAT_DEVICE_HIERARCHY"
	zeOrder     = "ZE_ENABLE_PCI_ID_DEVICE_ORDER"

	cudaByAddress = "PCI_BUS_ID"
)

// A mask is a vendor's variable, and the devices that are dealt out by it.
type mask struct {
	variable       string
	devices        []string
	near           map[string][]int // near has the CPUs near each device whose place is known.
	countingWithin []string         // These variables count within the rank's share, and must let all of it through.
	companions     []string         // These settings go with the mask, even to a rank that inherits nothing.
}

// A gpuView is a host's GPUs as the vendors' runtimes see them under one environment.
type gpuView struct {
	installed []spec.GPU
	env       spec.Env
}

// masks returns at least one mask, or an error. It heeds every variable that is set, since a scheduler may set them all
// whatever the vendor. The place of each device matters only if needsPlaces.
func (v gpuView) masks(needsPlaces bool) ([]mask, error) {
	var masks []mask
	var hiding []string
	for _, inherited := range []func() (mask, string){v.inheritedCUDA, v.inheritedROCm, v.inheritedLevelZero} {
		if m, source := inherited(); len(m.devices) > 0 {
			masks = append(masks, m)
		} else if source != "" {
			value, _ := v.env.Lookup(source)
			hiding = append(hiding, source+"="+value)
		}
	}
	switch {
	case masks != nil:
		return masks, nil
	case hiding != nil:
		return nil, fmt.Errorf("no GPU is visible with %s", strings.Join(hiding, " "))
	case len(v.installed) == 0:
		return nil, errors.New("found no GPU on this host that can be opened; to name some, set " + cudaDevices + ", " + rocrDevices + " or " + zeDevices)
	}
	return []mask{v.maskOfInstalled(needsPlaces)}, nil
}

// mainGPU returns a device of the vendor whose GPUs are dealt: a card, if the host has one.
func (v gpuView) mainGPU() spec.GPU {
	return v.installed[max(0, slices.IndexFunc(v.installed, func(gpu spec.GPU) bool { return !gpu.Integrated }))]
}

func (v gpuView) isAMDHost() bool { return len(v.installed) > 0 && v.mainGPU().Vendor == spec.AMD }

func (v gpuView) maskOfInstalled(needsPlaces bool) mask {
	main := v.mainGPU()
	m := mask{variable: cudaDevices}
	numbered := v.madeBy(main.Vendor)
	switch main.Vendor {
	case spec.NVIDIA:
		if needsPlaces {
			m.companions = []string{cudaOrder + "=" + cudaByAddress}
		}
	case spec.AMD:
		m.variable = rocrDevices
	case spec.Intel:
		m.variable, m.companions, numbered = zeDevices, v.settingsOf(zeHierarchy, zeOrder), v.levelZeroDevices()
	}
	for number, gpu := range numbered {
		if gpu.Integrated == main.Integrated { // Graphics in the processor have a number, but are not dealt beside a card.
			m.devices = append(m.devices, strconv.Itoa(number))
		}
	}
	m.near = locate(m.devices, numbered)
	return m
}

// inheritedCUDA returns the mask for NVIDIA's runtime, and the variable that it comes from, or "" if none is set.
func (v gpuView) inheritedCUDA() (m mask, source string) {
	devices, isSet := v.listed(cudaDevices)
	if !isSet || v.isAMDHost() {
		return mask{}, ""
	}
	m = mask{variable: cudaDevices, devices: devices, companions: v.settingsOf(cudaOrder)}
	gpus := v.madeBy(spec.NVIDIA)
	// CUDA puts the fastest first unless it is told otherwise, and only it knows which that is.
	order, _ := v.env.Lookup(cudaOrder)
	if order != cudaByAddress && slices.ContainsFunc(gpus, func(gpu spec.GPU) bool { return gpu.Model != gpus[0].Model }) {
		devices = slices.DeleteFunc(slices.Clone(devices), isNumber)
	}
	m.near = locate(devices, gpus)
	return m, cudaDevices
}

// inheritedROCm is the same for AMD's runtime. Only ROCR_VISIBLE_DEVICES confines all that runs on it, OpenMP included. The
// lists of HIP and OpenCL count within that one, so they are folded into it.
func (v gpuView) inheritedROCm() (m mask, source string) {
	m = mask{variable: rocrDevices}
	outer, hasOuter := v.listed(rocrDevices)
	_, hasHIP := v.listed(hipDevices)
	_, hasCUDA := v.listed(cudaDevices)
	inner := []string{hipDevices, cudaDevices, openCLDevices} // The first that is set decides.
	if !v.isAMDHost() {
		// HIP would take CUDA's list, which is dealt as it stands, to count within a narrowed one.
		if !hasHIP && (hasCUDA || !hasOuter) {
			return mask{}, ""
		}
		inner = []string{hipDevices, openCLDevices}
	}
	m.countingWithin = slices.DeleteFunc(inner, func(variable string) bool {
		_, isSet := v.env.Lookup(variable)
		return !isSet
	})
	if hasOuter {
		m.devices, source = outer, rocrDevices
	}
	if len(m.countingWithin) > 0 && (!hasOuter || len(outer) > 0) {
		source = m.countingWithin[0]
		chosen, _ := v.listed(source)
		isSchedulersCopy := source != hipDevices && slices.Equal(chosen, outer) // Slurm writes one list into all but HIP's.
		m.devices = chosen
		if hasOuter && !isSchedulersCopy {
			m.devices = chooseFrom(outer, chosen)
		}
	}
	m.near = locate(m.devices, v.madeBy(spec.AMD))
	return m, source
}

// chooseFrom returns the entries of outer that chosen names, up to the first that it does not have.
func chooseFrom(outer, chosen []string) (devices []string) {
	for _, device := range chosen {
		if index, err := strconv.Atoi(device); err == nil && index < len(outer) {
			device = outer[index]
		} else if isNumber(device) {
			break
		}
		devices = append(devices, device)
	}
	return devices
}

// inheritedLevelZero is the same for Intel's runtime, to which an empty mask is none.
func (v gpuView) inheritedLevelZero() (m mask, source string) {
	if value, _ := v.env.Lookup(zeDevices); value == "" {
		return mask{}, ""
	}
	devices, _ := v.listed(zeDevices)
	return mask{variable: zeDevices, devices: devices, near: locate(devices, v.levelZeroDevices()), companions: v.settingsOf(zeHierarchy, zeOrder)}, zeDevices
}

// levelZeroDevices returns the GPU behind each number of Intel's mask. By default, cards come first and each tile counts.
func (v gpuView) levelZeroDevices() (numbered []spec.GPU) {
	gpus := v.madeBy(spec.Intel)
	if order, _ := v.env.Lookup(zeOrder); cmp.Or(order, "0") == "0" {
		cards := slices.DeleteFunc(slices.Clone(gpus), func(gpu spec.GPU) bool { return gpu.Integrated })
		gpus = slices.Concat(cards, slices.DeleteFunc(gpus, func(gpu spec.GPU) bool { return !gpu.Integrated }))
	}
	if hierarchy, _ := v.env.Lookup(zeHierarchy); hierarchy == "COMPOSITE" {
		return gpus
	}
	for _, gpu := range gpus {
		numbered = append(numbered, slices.Repeat([]spec.GPU{gpu}, gpu.Tiles)...)
	}
	return numbered
}

func (v gpuView) madeBy(vendor spec.Vendor) []spec.GPU {
	return slices.DeleteFunc(slices.Clone(v.installed), func(gpu spec.GPU) bool { return gpu.Vendor != vendor })
}

// settingsOf leaves out the variables that are not set.
func (v gpuView) settingsOf(variables ...string) (settings []string) {
	for _, variable := range variables {
		if value, isSet := v.env.Lookup(variable); isSet {
			settings = append(settings, variable+"="+value)
		}
	}
	return settings
}

// listed stops at the first entry that is neither a number nor a UUID, as the runtimes do.
func (v gpuView) listed(variable string) (devices []string, isSet bool) {
	list, isSet := v.env.Lookup(variable)
	for device := range strings.SplitSeq(strings.ReplaceAll(list, " ", ""), ",") {
		if !isNumber(device) && !strings.HasPrefix(device, "GPU-") && !strings.HasPrefix(device, "MIG-") {
			break
		}
		devices = append(devices, device)
	}
	return devices, isSet
}

// isNumber includes 0.1, which is a tile of an Intel card.
func isNumber(device string) bool { return device != "" && strings.Trim(device, "0123456789.") == "" }

// locate returns the CPUs near those of the devices that it can find. A UUID may be cut short.
func locate(devices []string, numbered []spec.GPU) map[string][]int {
	near := map[string][]int{}
	for _, device := range devices {
		card, _, _ := strings.Cut(device, ".")
		index, err := strconv.Atoi(card)
		if err != nil {
			uuid, _, _ := strings.Cut(strings.TrimPrefix(device, "MIG-"), "/") // MIG-GPU-UUID/1/0 names its GPU.
			index = slices.IndexFunc(numbered, func(gpu spec.GPU) bool {
				return uuid != "" && strings.HasPrefix(strings.ToLower(gpu.UUID), strings.ToLower(uuid))
			})
		}
		if index >= 0 && index < len(numbered) {
			near[device] = numbered[index].CPUs
		}
	}
	return near
}

func numbers(count int) []string {
	list := make([]string, count)
	for i := range list {
		list[i] = strconv.Itoa(i)
	}
	return list
}
