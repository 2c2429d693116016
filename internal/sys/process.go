package sys

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Process is a row of the process table.
type Process struct {
	PID, Parent, Group int
	Name               string
	State              byte          // as ps shows it
	CPU                time.Duration // includes that of the children that it has waited for
	Memory             int64         // resident bytes
}

// IsRunning reports whether the process was on a CPU, or waiting for one.
func (p Process) IsRunning() bool { return p.State == 'R' }

// IsStopped reports whether a signal had stopped the process.
func (p Process) IsStopped() bool { return p.State == 'T' }

// IsZombie reports whether the process had ended, and was waiting to be reaped.
func (p Process) IsZombie() bool { return p.State == 'Z' }

// A Family has the children of each process.
type Family map[int][]Process

// ReadFamily reads the whole table, since not every kernel has /proc/PID/task/TID/children. It leaves out the processes
// that are spared, and so all below them. Spared may be nil.
func ReadFamily(spared func(Process) bool) Family {
	if !ownsProc() {
		return nil
	}
	pids, _ := NumbersIn("/proc") // with none, only process groups can be reached
	family := Family{}
	for _, pid := range pids {
		if p, ok := ReadProcess(pid); ok && (spared == nil || !spared(p)) {
			family[p.Parent] = append(family[p.Parent], p)
		}
	}
	return family
}

// ownsProc reports false under another pid namespace's /proc, whose numbers would name the wrong processes.
func ownsProc() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
}

// Take removes the processes below root and returns them, the nearest first.
func (f Family) Take(root int) []Process {
	found := f[root]
	delete(f, root)
	for i := 0; i < len(found); i++ {
		found = append(found, f[found[i].PID]...)
		delete(f, found[i].PID) // a table read while numbers are reused can hold a cycle
	}
	return found
}

// ReadProcess reads one row of the table. It reports false for a process that is gone.
func ReadProcess(pid int) (p Process, ok bool) {
	// The fields by their numbers in proc(5). Times are in hundredths of a second on amd64 and arm64.
	const state, parent, group, userTime, residentPages, tick = 3, 4, 5, 14, 24, 10 * time.Millisecond
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	open, closing := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')') // the name may hold anything
	if err != nil || open < 0 || closing < open {
		return p, false
	}
	fields := bytes.SplitN(bytes.TrimSpace(stat[closing+1:]), []byte(" "), residentPages-state+2)
	if len(fields) <= residentPages-state {
		return p, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(string(fields[field-state]))
		return n
	}
	return Process{
		PID: pid, Parent: number(parent), Group: number(group), Name: string(stat[open+1 : closing]), State: fields[0][0],
		CPU:    time.Duration(number(userTime)+number(userTime+1)+number(userTime+2)+number(userTime+3)) * tick,
		Memory: int64(number(residentPages) * os.Getpagesize()),
	}, true
}

// OpenFiles yields a process's descriptors, each with the name of its file. It yields none of another user's process.
func OpenFiles(pid int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		folder := "/proc/" + strconv.Itoa(pid) + "/fd/"
		fds, _ := NumbersIn(folder)
		for _, fd := range fds {
			name, err := os.Readlink(folder + strconv.Itoa(fd))
			if err != nil { // it has been closed meanwhile
				continue
			}
			if !yield(fd, name) {
				return
			}
		}
	}
}

// NumbersIn returns the names in a folder that are numbers.
func NumbersIn(folder string) ([]int, error) {
	file, err := Open(folder)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	var numbers []int
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// MemoryMap returns the text of /proc/PID/maps. That is empty for a process that is gone, or is another user's.
func MemoryMap(pid int) string {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	return string(maps)
}

// OpenMemory opens a process's memory for reading.
func OpenMemory(pid int) (*os.File, error) { return os.Open(fmt.Sprintf("/proc/%d/mem", pid)) }

// HasLoaded reports whether a process has mapped a file whose name starts with prefix.
func HasLoaded(pid int, prefix string) bool {
	return strings.Contains(MemoryMap(pid), "/"+prefix)
}

// Catches reports whether a process is seen to catch a signal, to ignore it or to wait for it.
func Catches(pid int, signal syscall.Signal) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // One that is gone catches nothing.
	for line := range strings.Lines(string(status)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":\t")
		if name != "SigCgt" && name != "SigIgn" {
			continue
		}
		if mask, _ := strconv.ParseUint(value, 16, 64); mask&(1<<(signal-1)) != 0 {
			return true
		}
	}
	return waitsFor(pid, signal)
}
