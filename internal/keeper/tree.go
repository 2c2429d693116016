package keeper

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// A process is a row of the process table.
type process struct {
	pid, parent, group int
	name               string
	zombie             bool
}

// descendants returns the processes below root, less those that are spared and all below them. Spared may be nil.
// It reads the whole table, since not every kernel has /proc/PID/task/TID/children.
func descendants(root int, spared func(process) bool) []process {
	// The numbers in another pid namespace's /proc would name the wrong processes.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil
	}
	pids, _ := numbersIn("/proc") // with none, only process groups can be reached
	children := map[int][]process{}
	for _, pid := range pids {
		if p, ok := readProcess(pid); ok && (spared == nil || !spared(p)) {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := children[root]
	delete(children, root)
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid) // a table read while numbers are reused can hold a cycle
	}
	return found
}

func readProcess(pid int) (p process, ok bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	open, closing := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')') // the name may hold anything
	if err != nil || open < 0 || closing < open {
		return p, false
	}
	fields := bytes.SplitN(stat[closing+1:], []byte(" "), 5) // "", state, parent, group, the rest
	if len(fields) < 5 {
		return p, false
	}
	p = process{pid: pid, name: string(stat[open+1 : closing]), zombie: string(fields[1]) == "Z"}
	p.parent, _ = strconv.Atoi(string(fields[2]))
	p.group, _ = strconv.Atoi(string(fields[3]))
	return p, true
}

func numbersIn(directory string) ([]int, error) {
	file, err := os.Open(directory)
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

func summarize(found []process) Processes {
	var summary Processes
	for _, p := range found {
		if p.zombie {
			continue
		}
		if summary.Count++; summary.Count == 1 {
			summary.Name, summary.PID = p.name, p.pid
		}
	}
	return summary
}

func hasChildren() bool {
	return unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil) == nil
}
