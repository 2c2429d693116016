package sys_test

import (
	"testing"
	"testing/fstest"

	"github.com/muster/muster/internal/sys"
)

func system(files map[string]string) sys.System {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return sys.System{FS: tree}
}

func TestCPUQuota(t *testing.T) {
	for name, test := range map[string]struct {
		files map[string]string
		want  int
	}{
		"no cgroups": {nil, 0},
		"no limit":   {map[string]string{"proc/self/cgroup": "0::/a", "sys/fs/cgroup/a/cpu.max": "max 100000"}, 0},
		"the tightest ancestor": {map[string]string{
			"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/b/cpu.max": "800000 100000", "sys/fs/cgroup/a/cpu.max": "250000 100000",
		}, 2},
		"half a CPU": {map[string]string{"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "50000 100000"}, 1},
		"version 1 in a container": {map[string]string{
			"proc/self/cgroup":                   "3:cpuset:/x\n2:cpu,cpuacct:/docker/1\n0::/y",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
		}, 3},
	} {
		if got := system(test.files).CPUQuota(); got != test.want {
			t.Errorf("%s: %d CPUs, want %d", name, got, test.want)
		}
	}
}

func TestTheTightestLimitOnProcessesIsNamed(t *testing.T) {
	got := system(map[string]string{
		"proc/sys/kernel/pid_max": "32768", "proc/sys/kernel/threads-max": "99999",
		"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/b/pids.max": "max", "sys/fs/cgroup/a/pids.max": "5",
	}).ProcessLimit().String()
	if want := "the limit of 5 processes (the cgroup's pids.max)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOutOfMemoryKills(t *testing.T) {
	for want, files := range []map[string]string{
		{"proc/self/cgroup": "0::/a"},
		{"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/memory.events": "oom 7\noom_kill 1\noom_group_kill 9"},
		{"proc/self/cgroup": "4:memory:/a", "sys/fs/cgroup/memory/a/memory.oom_control": "oom_kill_disable 0\noom_kill 2"},
	} {
		if got := system(files).OutOfMemoryKills()(); got != want {
			t.Errorf("%v: %d kills, want %d", files, got, want)
		}
	}
}

func TestMemoryIsTheHostsOrTheTightestLimit(t *testing.T) {
	const host = "MemTotal:        8 kB\nMemFree: 1 kB\n"
	for want, files := range map[int64]map[string]string{
		8192: {"proc/meminfo": host, "proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "max\n"},
		100:  {"proc/meminfo": host, "proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "200\n", "sys/fs/cgroup/a/memory.max": "100\n"},
		300:  {"proc/meminfo": host, "proc/self/cgroup": "3:memory:/a\n", "sys/fs/cgroup/memory/a/memory.limit_in_bytes": "300\n"},
	} {
		if got := system(files).Memory(); got != want {
			t.Errorf("%v gives %d, want %d", files, got, want)
		}
	}
}
