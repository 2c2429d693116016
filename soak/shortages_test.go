package soak

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// underLimit runs the job under prlimit. It either fits, or ends with a line that names the limit.
func (t *trial) underLimit(option string, value int, named string) func() bool {
	t.wrapper = []string{"prlimit", fmt.Sprintf("--%s=%d", option, value)}
	t.mostJoins = 1 // others would rightly wait for one that never comes
	return func() bool {
		t.allow(125, `.*(%s).*`, fmt.Sprintf(named, value))
		t.abrupt = t.style == standIn // a login that is given up ends in its own time
		return true
	}
}

func limitDescriptors(t *trial) func() bool {
	t.mostPerNode = 5
	if t.sure {
		t.leastPerNode = 30
	}
	return t.underLimit("nofile", 8+t.rand.IntN(70), `limit is %[1]d \(ulimit -Hn\)|limit of %[1]d open files|too many open files`)
}

// asStranger runs the job as a user of its own, since the kernel counts processes by user, and spares root.
func (t *trial) asStranger() {
	const firstUnused = 0x70000000          // in systemd's plan of ids
	id := firstUnused + rand.Uint32N(1<<24) // not seeded, since another soak may be running
	t.user = &syscall.Credential{Uid: id, Gid: id}
}

// A stand-in's login shares the limit, and it may be its shell that finds out.
const processLimit = `limit of %d processes \(ulimit -u\)|host's limit of processes|cannot start far\d.*(Cannot fork|fork: |temporarily unavailable)`

func limitProcesses(t *trial) func() bool {
	t.asStranger()
	t.mostPerNode = 10
	if t.sure {
		t.leastPerNode = 70
	}
	return t.underLimit("nproc", 28+t.rand.IntN(40), processLimit)
}

// useUpProcesses has a rank fork until it cannot, and leave its children running.
func useUpProcesses(t *trial) func() bool {
	t.asStranger()
	t.setenv("SOAK_GREEDY", 0)
	limited := t.underLimit("nproc", 120+t.rand.IntN(20), processLimit)
	return func() bool {
		t.allow(0, `stopped \d+ process(es)? \(.+\) that the ranks left running`)
		return limited()
	}
}

// starveServer leaves a server a few descriptors or none, for a moment, just as the job comes.
func starveServer(t *trial) func() bool {
	t.starving.Lock()
	t.cleanUps, t.servers = append(t.cleanUps, t.starving.Unlock), t.starved
	v, spare := t.servers.resident, 0
	if t.style == launched {
		v = t.servers.launcher
	}
	if !t.sure {
		spare = t.rand.IntN(16)
	}
	var usual unix.Rlimit
	check(unix.Prlimit(v.Process.Pid, unix.RLIMIT_NOFILE, nil, &usual))
	few := unix.Rlimit{Cur: uint64(v.descriptors + spare), Max: usual.Max}
	check(unix.Prlimit(v.Process.Pid, unix.RLIMIT_NOFILE, &few, nil))
	return func() bool {
		t.tell("the server has %d descriptors to spare", spare)
		if t.style == launched {
			t.abrupt = true
			t.allow(125, `cannot start \S+: (the server cannot start an agent: .*too many open files|the agent at \S+ did not start: .*) \(ranks? .*\)`)
			t.allow(125, `.*(limit is \d+ \(ulimit -Hn\)|limit of \d+ open files|too many open files).*`) // an agent inherits the limit
		}
		for _, n := range t.nodes {
			t.awaitWire(n)
		}
		time.Sleep(time.Duration(t.rand.IntN(100)) * time.Millisecond)
		check(unix.Prlimit(v.Process.Pid, unix.RLIMIT_NOFILE, &usual, nil))
		return spare < len(t.nodes) // each needs one
	}
}

// mountDisk makes the folder disk a file system with that many pages free.
func (t *trial) mountDisk(pages int) {
	disk := t.file("disk")
	check(os.Mkdir(disk, 0o777))
	check(unix.Mount("disk", disk, "tmpfs", 0, fmt.Sprint("nr_blocks=", pages+1))) // 0 would mean no limit
	check(os.WriteFile(t.file("disk/filler"), []byte{0}, 0o644))
	t.cleanUps = append(t.cleanUps, func() { check(unix.Unmount(disk, unix.MNT_DETACH)) })
	t.tell("the disk has %d pages free", pages)
}

func fillOutputDisk(t *trial) func() bool {
	pages := t.rand.IntN(6)
	t.mountDisk(pages)
	t.held = t.sure || t.chance(2)
	if t.held {
		t.lines = max(t.lines, 1+pages*os.Getpagesize()/400)
	}
	t.options, t.outputFiles = []string{"-outfile-pattern", t.file("disk/%r")}, true
	return func() bool {
		t.abrupt = t.style == standIn // a login that is given up ends in its own time
		t.allow(125, `cannot write to %s/\d+: no space left on device`, t.file("disk"))
		return true
	}
}

// fillEventsDisk wants a file of whole lines, and a warning unless the last of them is there.
func fillEventsDisk(t *trial) func() bool {
	t.leastPerNode = 8
	if t.sure || t.chance(3) {
		t.mountDisk(0)
	} else {
		t.mountDisk(1)
	}
	file := t.file("disk/events")
	t.options = []string{"-events", file}
	t.afterEnd = append(t.afterEnd, func() {
		var last struct{ Event string }
		for line := range strings.Lines(string(must(os.ReadFile(file)))) {
			if json.Unmarshal([]byte(line), &last) != nil || !strings.HasSuffix(line, "\n") {
				t.find(lostOutput, "the events have the line %q", line)
			}
		}
		t.mustSpeak = last.Event != "job_end"
		if t.mustSpeak {
			t.allow(0, `warning: no more events are written to %s: no space left on device`, file)
		}
	})
	return func() bool { return true }
}

// fillTemporaryDisk leaves no room there for a copy of Muster, which must then go to the cache.
func fillTemporaryDisk(t *trial) func() bool {
	t.mountDisk(pick(t, 0, 1, t.rand.IntN(64)))
	check(os.Mkdir(t.file("disk/tmp"), 0o777))
	t.setenv("TMPDIR", t.file("disk/tmp"))
	return func() bool {
		<-t.over
		return len(filesBelow(t.file("litter/cache"))) > 0
	}
}
