package sys

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Descendants returns the processes below root, the nearest first. It follows the kernel's lists of children where that
// reads fewer files than the whole table has, so that many callers on one host do not each pay for the others' processes.
func Descendants(root int) []Process {
	if !ownsProc() {
		return nil
	}
	var proc unix.Stat_t
	_ = unix.Stat("/proc", &proc) // Linux counts a link for each process of the host. With none, the table is read.
	walk := familyWalk{budget: int(proc.Nlink)}
	if walk.below(root) {
		return walk.found
	}
	return ReadFamily(nil).Take(root)
}

// A familyWalk goes down the lists of children, of which each thread has one.
type familyWalk struct {
	budget int // budget is how many more files it may read.
	seen   map[int]bool
	found  []Process
}

// below reports false if the kernel has no such lists, or the budget does not suffice.
func (w *familyWalk) below(root int) bool {
	if _, err := os.Stat(childrenFile(root, root)); err != nil {
		return false
	}
	w.seen = map[int]bool{root: true}
	// A process whose parent ends meanwhile may move up to root, and a list may skip one while another is reaped.
	// So root's lists are read until they are the same twice.
	var last []int
	for visited, isFirst := 0, true; w.budget >= 0; isFirst = false {
		children := w.childrenOf(root)
		if !isFirst && slices.Equal(children, last) {
			break
		}
		last = children
		w.add(children)
		for ; visited < len(w.found) && w.budget >= 0; visited++ {
			w.add(w.childrenOf(w.found[visited].PID))
		}
	}
	return w.budget >= 0
}

func (w *familyWalk) childrenOf(pid int) (children []int) {
	threads, _ := NumbersIn(fmt.Sprintf("/proc/%d/task", pid)) // One that is gone has no children.
	w.budget -= 1 + len(threads)
	if w.budget < 0 {
		return nil
	}
	for _, thread := range threads {
		children = append(children, childrenOfThread(pid, thread)...)
	}
	return children
}

func (w *familyWalk) add(pids []int) {
	pids = slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return w.seen[pid] })
	w.budget -= len(pids)
	if w.budget < 2*len(pids) { // Each will cost two more files at least.
		w.budget = -1
		return
	}
	for _, pid := range pids {
		if p, isThere := ReadProcess(pid); isThere && !w.seen[pid] {
			w.seen[pid] = true
			w.found = append(w.found, p)
		}
	}
}

// Children returns the processes that a process's main thread has started. It is far cheaper than [ReadFamily], but
// returns none on a kernel that does not list them.
func Children(pid int) []int { return childrenOfThread(pid, pid) }

func childrenOfThread(pid, thread int) (children []int) {
	list, _ := os.ReadFile(childrenFile(pid, thread))
	for word := range strings.FieldsSeq(string(list)) {
		if child, err := strconv.Atoi(word); err == nil {
			children = append(children, child)
		}
	}
	return children
}

func childrenFile(pid, thread int) string {
	return fmt.Sprintf("/proc/%d/task/%d/children", pid, thread)
}
