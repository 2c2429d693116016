package soak

import (
	"bufio"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A journal is what the ranks of a job say that they have done.
type journal struct {
	pipe *os.File
	read chan struct{} // closed when all of it has been

	mutex   sync.Mutex
	changed sync.Cond
	ranks   []progress
	steps   int
	isOver  bool // the job's commands have ended
}

type progress struct {
	pid, keeper int
	batches     int // of output that it has written in full
	ended       bool
}

func openJournal(name string, size int) *journal {
	check(unix.Mkfifo(name, 0o666))
	j := &journal{pipe: must(os.OpenFile(name, os.O_RDWR, 0)), read: make(chan struct{}), ranks: make([]progress, size)}
	j.changed.L = &j.mutex
	go func() {
		defer close(j.read)
		for lines := bufio.NewScanner(j.pipe); lines.Scan() && lines.Text() != ""; {
			j.change(func() { j.note(lines.Text()) })
		}
	}()
	return j
}

func (j *journal) note(line string) {
	var rank int
	var step string
	must(fmt.Sscan(line, &rank, &step))
	switch p := &j.ranks[rank]; step {
	case "started":
		must(fmt.Sscan(line, &rank, &step, &p.pid, &p.keeper))
	case "wrote":
		p.batches++
	case "ended":
		p.ended = true
	}
	j.steps++
}

func (j *journal) change(how func()) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	how()
	j.changed.Broadcast()
}

// await reports whether something came true while the job ran.
func (j *journal) await(isTrue func() bool) bool {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	for !j.isOver && !isTrue() {
		j.changed.Wait()
	}
	return !j.isOver
}

func (j *journal) of(rank int) progress {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.ranks[rank]
}

// close is for when the ranks are gone. It takes in what they have written.
func (j *journal) close() {
	must(j.pipe.WriteString("\n"))
	<-j.read
	j.pipe.Close()
}
