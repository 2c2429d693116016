package place

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/spec"
)

const (
	cudaDevices = "CUDA_VISIBLE_DEVICES"
	hipDevices  = "HIP_VISIBLE_DEVICES"
	rocrDevices = "ROCR_VISIBLE_DEVICES"
	zeDevices   = "ZE_AFFINITY_MASK"

	noDevice = "-1" // An empty value would mean all devices to some runtimes.
)

// A gpuFilter is a vendor's variable, and the devices that are dealt out by it.
type gpuFilter struct {
	variable string
	devices  []string
	each     int
}

func (f gpuFilter) setting(turn int) string {
	devices := make([]string, f.each)
	for i := range devices {
		devices[i] = f.devices[(turn*f.each+i)%len(f.devices)]
	}
	return f.variable + "=" + strings.Join(devices, ",")
}

// gpuFilters returns the variables that give a rank its number of GPUs.
func gpuFilters(machine Machine, each *int, env spec.Env) ([]gpuFilter, error) {
	if each == nil {
		return nil, nil
	}
	if *each == 0 {
		none := []string{noDevice}
		return []gpuFilter{{cudaDevices, none, 1}, {hipDevices, none, 1}, {zeDevices, none, 1}}, nil
	}
	filters, err := visibleGPUs(machine, env)
	if err != nil {
		return nil, fmt.Errorf("-gpus-per-proc %d: %w", *each, err)
	}
	for i := range filters {
		f := &filters[i]
		switch {
		case f.variable == rocrDevices && slices.ContainsFunc(filters, countsWithinROCR):
			f.each = len(f.devices) // Narrowing both filters would hide the rank's devices.
		case len(f.devices) < *each:
			return nil, fmt.Errorf("-gpus-per-proc %d: too few GPUs are visible (%s=%s)", *each, f.variable, strings.Join(f.devices, ","))
		default:
			f.each = *each
		}
	}
	return filters, nil
}

// countsWithinROCR reports whether HIP applies a filter to the devices that ROCR_VISIBLE_DEVICES has let through.
func countsWithinROCR(f gpuFilter) bool { return f.variable == hipDevices || f.variable == cudaDevices }

// visibleGPUs heeds every variable that is set, since a scheduler may set them all whatever the vendor.
func visibleGPUs(machine Machine, env spec.Env) ([]gpuFilter, error) {
	var filters []gpuFilter
	var hiding []string
	for _, variable := range []string{cudaDevices, hipDevices, rocrDevices, zeDevices} {
		value, isSet := env.Lookup(variable)
		if !isSet || variable == zeDevices && value == "" {
			continue
		}
		devices := listedDevices(value)
		if below, stacks := env.Lookup(rocrDevices); stacks && variable == hipDevices {
			count := len(listedDevices(below))
			devices = until(devices, func(device string) bool {
				index, _ := strconv.Atoi(device) // A UUID counts as 0, since it needs only that there be a device.
				return index >= count
			})
		}
		if len(devices) == 0 {
			hiding = append(hiding, variable+"="+value)
		} else {
			filters = append(filters, gpuFilter{variable: variable, devices: devices})
		}
	}
	switch {
	case hiding != nil && (filters == nil || len(filters) == 1 && filters[0].variable == rocrDevices):
		return nil, fmt.Errorf("no GPU is visible with %s", strings.Join(hiding, " "))
	case filters != nil:
		return filters, nil
	}
	return installedGPUs(machine)
}

// listedDevices stops at the first entry that is neither a number nor a UUID, as the runtimes do.
func listedDevices(list string) []string {
	return until(strings.Split(strings.ReplaceAll(list, " ", ""), ","), func(device string) bool {
		isNumber := device != "" && strings.Trim(device, "0123456789.") == "" // 0.1 is a tile of an Intel GPU.
		return !isNumber && !strings.HasPrefix(device, "GPU-") && !strings.HasPrefix(device, "MIG-")
	})
}

func until(devices []string, isBad func(string) bool) []string {
	if end := slices.IndexFunc(devices, isBad); end >= 0 {
		return devices[:end]
	}
	return devices
}

// installedGPUs returns the GPUs of only one vendor, so that the graphics in a processor do not count beside a card.
func installedGPUs(machine Machine) ([]gpuFilter, error) {
	nvidia, amd, intel := machine.GPUs()
	for _, vendor := range []struct {
		variable string
		count    int
	}{{cudaDevices, nvidia}, {hipDevices, amd}, {zeDevices, intel}} {
		if vendor.count > 0 {
			devices := make([]string, vendor.count)
			for i := range devices {
				devices[i] = strconv.Itoa(i)
			}
			return []gpuFilter{{variable: vendor.variable, devices: devices}}, nil
		}
	}
	return nil, errors.New("found no GPU on this host; to name some, set " + cudaDevices + ", " + hipDevices + " or " + zeDevices)
}
