// Package status shows what a job is doing: it answers and makes the queries of -status, and writes -events and -summary.
//
// A job listens on an abstract Unix socket, which goes with its process however that ends. Such a socket has no
// permissions, so each side checks the other's user. To ask from another host, a step of the Slurm job does it there.
//
// [Serve] is for the job's event loop, and an [EventLog] writes from a goroutine of its own, so neither holds the job up.
// [Ask] blocks. What the ranks are doing comes from package job; this package only carries it and formats it.
package status

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pool"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
)

// version is that of both JSON formats.
const version = 1

// A question is one byte, and its answer the JSON of a [Report].
const (
	askJob    = 'j'
	askRanks  = 'r'
	askStacks = 's'
)

const (
	maxAskers = 4                // maxAskers are served at one time, and the others wait.
	askTime   = 10 * time.Second // An asker has askTime to send its question, and again to read the answer.
)

// A Job is a line of the list of jobs.
type Job struct {
	PID      int       `json:"pid"`
	Started  time.Time `json:"started"`
	Size     int       `json:"size"`
	Restarts int       `json:"restarts"`
	Command  []string  `json:"command"`
	Silent   bool      `json:"silent,omitempty"` // Silent says that the job has not answered, so only its pid is known.

	Pool *pool.Overview `json:"pool,omitempty"` // Pool is set for mpiexec -pool.
}

// A Report is the answer about one job.
type Report struct {
	V    int    `json:"v"`
	Host string `json:"host,omitempty"` // Host is that of mpiexec. An asker fills it in, for a Slurm job.
	Job
	job.Overview
}

// A Subject is the job that is asked about. It is called on the loop.
type Subject interface {
	Describe() Job
	Overview(depth msg.Depth, then func(job.Overview))
}

type server struct {
	loop    *ioloop.Loop
	subject Subject
	socket  int
	watch   *ioloop.Watch
	askers  int
}

func socketPrefix() string { return fmt.Sprintf("@muster-job-%d-", os.Geteuid()) }

// Serve answers questions for as long as the loop runs.
func Serve(loop *ioloop.Loop, subject Subject) (err error) {
	s := &server{loop: loop, subject: subject}
	// The name is random so that no one can take it first. The asker learns the pid from the kernel.
	s.socket, err = sys.ListenAbstract(socketPrefix() + trust.NewName())
	if err != nil {
		return err
	}
	s.watch, err = loop.Watch(s.socket, ioloop.Readable, s.accept)
	if err != nil {
		sys.Close(s.socket)
	}
	return err
}

func (s *server) accept(ioloop.Events) {
	socket, err := sys.AcceptAbstract(s.socket)
	if err != nil { // Descriptors may be short. Act as if full for a second, or the loop would spin.
		s.addAskers(maxAskers)
		s.loop.After(time.Second, func() { s.addAskers(-maxAskers) })
		return
	}
	if _, err := sys.OwnUsersPeer(socket); err != nil {
		sys.Close(socket)
		return
	}
	s.addAskers(1)
	go func() {
		asker := os.NewFile(uintptr(socket), "asker")
		_ = errors.Join(s.answer(asker), asker.Close()) // Any fault is the asker's to report.
		s.loop.Post(func() { s.addAskers(-1) })
	}()
}

// addAskers changes the count of askers, and accepts connections only while it is below the limit.
func (s *server) addAskers(delta int) {
	s.askers += delta
	events := ioloop.Readable
	if s.askers >= maxAskers {
		events = 0
	}
	_ = s.watch.Set(events) // A failure is ignored, since the job matters more than its questions.
}

func (s *server) answer(asker *os.File) error {
	var question [1]byte
	if err := asker.SetDeadline(time.Now().Add(askTime)); err != nil {
		return err
	} else if _, err := asker.Read(question[:]); err != nil {
		return err
	}
	answered := make(chan Report, 1)
	s.loop.Post(func() {
		reply := func(overview job.Overview) {
			answered <- Report{V: version, Job: s.subject.Describe(), Overview: overview}
		}
		switch question[0] {
		case askRanks:
			s.subject.Overview(msg.Usage, reply)
		case askStacks:
			s.subject.Overview(msg.Stacks, reply)
		default:
			reply(job.Overview{})
		}
	})
	report := <-answered
	return errors.Join(asker.SetDeadline(time.Now().Add(askTime)), json.NewEncoder(asker).Encode(report))
}
