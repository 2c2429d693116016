package tuning

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// deviceNames are the starts of the names, in /dev or /sys/class, that show hardware or a driver that a library may use.
var deviceNames = [...]string{
	"infiniband",    // InfiniBand, RoCE, iWARP, EFA and usNIC
	"hfi1", "ipath", // Omni-Path and TrueScale
	"cxi", "kgni", "bxi", // Slingshot, Aries and BXI
	"nvidia", "nvmap", "gdrdrv", // NVIDIA's GPUs, and those of Tegra
	"kfd", "dxg", // AMD's GPUs, and any under WSL
	"accel", "habanalabs", "neuron", "davinci", "veslot", // other accelerators
	"xpmem", "knem", // the kernel's helpers for copies between processes
}

// pciClasses are the starts of the classes of InfiniBand adapters, other fabrics' adapters, GPUs with no display, and
// accelerators. They show a device whose driver is loaded only on demand.
var pciClasses = [...]string{"0x0207", "0x0c06", "0x0208", "0x0302", "0x12"}

// IsPlain reports whether a host is seen to have no fabric, no accelerator and no helper in its kernel. A device counts
// even if this process may not open it.
func IsPlain(root fs.FS) bool {
	return showsNoDevice(root, "dev") && showsNoDevice(root, "sys/class") && !hasGraphicsCard(root) && !hasPCIDevice(root)
}

// showsNoDevice is false for a folder that shows nothing at all. An empty class is only a driver that has found no device.
func showsNoDevice(root fs.FS, folder string) bool {
	entries, err := fs.ReadDir(root, folder)
	return err == nil && len(entries) > 0 && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		if !startsWithAny(entry.Name(), deviceNames[:]) {
			return false
		} else if !entry.IsDir() {
			return true
		}
		devices, err := fs.ReadDir(root, path.Join(folder, entry.Name()))
		return err != nil || len(devices) > 0
	})
}

// hasGraphicsCard reports whether there is a device that can compute, other than the graphics in an Intel processor.
func hasGraphicsCard(root fs.FS) bool {
	nodes, _ := fs.Glob(root, "dev/dri/renderD*") // It fails only for a bad pattern.
	return slices.ContainsFunc(nodes, func(node string) bool {
		facts := text(root, "sys/class/drm/"+path.Base(node)+"/device/uevent")
		return !strings.Contains(facts, "PCI_ID=8086:") || !strings.Contains(facts, "PCI_SLOT_NAME=0000:00:02.0")
	})
}

func hasPCIDevice(root fs.FS) bool {
	const folder, display, nvidia = "sys/bus/pci/devices/", "0x03", "0x10de"
	devices, _ := fs.ReadDir(root, path.Clean(folder)) // Some virtual machines have no PCI.
	return slices.ContainsFunc(devices, func(device fs.DirEntry) bool {
		class := text(root, folder+device.Name()+"/class")
		isNVIDIA := strings.HasPrefix(class, display) && text(root, folder+device.Name()+"/vendor") == nvidia
		return isNVIDIA || startsWithAny(class, pciClasses[:])
	})
}

// text returns "" for a file that cannot be read.
func text(root fs.FS, name string) string {
	content, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(content))
}

func startsWithAny(name string, starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(name, start) })
}
