package sys

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A System is the root of a file tree with /proc and /sys in it. Tests make up their own.
type System struct {
	FS fs.FS
}

// This returns the real system.
func This() System { return System{rootFS{}} }

// cgroups returns the folders of this process's cgroup for a controller, and of all above it, innermost first.
// Some may not exist: a container sees its own cgroup's full name, but has that cgroup mounted as the root.
func (s System) cgroups(controller string) []string {
	const mount = "sys/fs/cgroup"
	var root, own string
	for line := range strings.Lines(s.text("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // id, controllers, path
		switch {
		case len(fields) < 3:
		case slices.Contains(strings.Split(fields[1], ","), controller): // version 1
			root, own = path.Join(mount, controller), fields[2]
		case fields[1] == "" && root == "": // version 2
			root, own = mount, fields[2]
		}
	}
	if root == "" {
		return nil
	}
	var folders []string
	for own = path.Join("/", own); own != "/"; own = path.Dir(own) {
		folders = append(folders, root+own)
	}
	return append(folders, root)
}

// text returns a small file without the white space around it, or "" if it cannot be read.
func (s System) text(name string) string {
	content, _ := fs.ReadFile(s.FS, name)
	return strings.TrimSpace(string(content))
}

// number returns 0 for a file that holds none, such as one that says "max".
func (s System) number(name string) int {
	n, _ := strconv.Atoi(s.text(name))
	return n
}

// CPUQuota returns how many CPUs' worth of time the cgroups allow, rounded down to no less than 1, or 0 for no limit.
func (s System) CPUQuota() int {
	least := 0
	for _, folder := range s.cgroups("cpu") {
		quotaText, periodText, isVersion2 := strings.Cut(s.text(folder+"/cpu.max"), " ")
		if !isVersion2 {
			quotaText, periodText = s.text(folder+"/cpu.cfs_quota_us"), s.text(folder+"/cpu.cfs_period_us")
		}
		quota, _ := strconv.Atoi(quotaText)
		period, _ := strconv.Atoi(periodText)
		if quota > 0 && period > 0 {
			if cpus := max(1, quota/period); least == 0 || cpus < least {
				least = cpus
			}
		}
	}
	return least
}

// Memory returns how many bytes the host has, or the cgroups allow if that is less.
func (s System) Memory() int64 {
	var least int64
	_, _ = fmt.Sscanf(s.text("proc/meminfo"), "MemTotal: %d", &least) // It stays 0 without /proc.
	least <<= 10
	for _, folder := range s.cgroups("memory") {
		for _, file := range []string{"/memory.max", "/memory.limit_in_bytes"} { // versions 2 and 1
			if limit := int64(s.number(folder + file)); limit > 0 && (least == 0 || limit < least) {
				least = limit
			}
		}
	}
	return least
}

// OutOfMemoryKills returns a function that gives how many processes of this cgroup the kernel has killed to free memory.
// It gives 0 where no cgroup keeps that count.
func (s System) OutOfMemoryKills() func() int {
	for _, folder := range s.cgroups("memory") {
		for _, file := range []string{folder + "/memory.events", folder + "/memory.oom_control"} { // versions 2 and 1
			if _, err := fs.Stat(s.FS, file); err == nil {
				return func() int { return s.field(file, "oom_kill") }
			}
		}
	}
	return func() int { return 0 }
}

// field returns the number on the line that starts with name, or 0.
func (s System) field(file, name string) int {
	for line := range strings.Lines(s.text(file)) {
		if value, found := strings.CutPrefix(line, name+" "); found {
			n, _ := strconv.Atoi(strings.TrimSpace(value))
			return n
		}
	}
	return 0
}
