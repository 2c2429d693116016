package foreground

import (
	"cmp"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/journal/store"
	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/trust"
)

// A storage is the [extra] of -restart rank. It keeps checkpoints and records, in order and off the loop. A keeper with no ranks
// removes their folder, so that it goes even if mpiexec is killed.
type storage struct {
	bystander
	process *nodehost.Process
	parent  string // of the folder; "" for the temporary one
	stored  func(job.Stored)
	closed  func()

	queue    loop.Queue
	store    *store.Store // nil until it is needed
	keeper   *keeper.Keeper
	noKeeper error
	state    storageState
}

type storageState int

const (
	storageOpen storageState = iota
	storageClosing
	storageClosed
)

func (s *storage) stepped(before, after job.Effects) {
	for _, request := range after.Storage {
		s.serve(request)
	}
	if after.Done && !before.Done {
		s.close()
	}
}

func (s *storage) serve(request msg.Journaled) {
	if s.store == nil {
		s.open()
	}
	done := job.Stored{Request: request, Err: s.noKeeper}
	s.queue.Go(func() {
		if done.Err == nil {
			done.Reply, done.Err = s.store.Serve(store.Rank{Group: request.Group, Number: request.Rank}, request.Message)
		}
	}, func() { s.stored(done) })
}

func (s *storage) open() {
	folder := filepath.Join(cmp.Or(s.parent, os.TempDir()), "muster-journal-"+trust.NewName())
	s.store, s.queue.Loop = store.New(folder), s.process.Loop
	s.keeper, s.noKeeper = s.process.Parent.Start(s.process.IO, storageKeeper{s})
	if s.noKeeper == nil {
		s.keeper.Remove(keeper.Literal(folder), false)
	}
}

// close waits for the folder's removal, unless its file system does not answer.
func (s *storage) close() {
	if s.keeper == nil {
		s.state = storageClosed
		return
	}
	s.state = storageClosing
	s.queue.Go(func() {}, func() {
		if s.keeper != nil {
			s.keeper.End(syscall.SIGKILL, 0)
		}
	})
	s.process.Loop.After(markerPatience, s.finishClosing)
}

func (s *storage) finishClosing() {
	if s.state == storageClosing {
		s.state = storageClosed
		s.closed()
	}
}

func (s *storage) isClosed() bool { return s.state == storageClosed }

// storageKeeper is the [keeper.Listener] of a keeper that has no ranks.
type storageKeeper struct{ *storage }

func (storageKeeper) Started(keeper.ID, int, keeper.Files)            {}
func (storageKeeper) StartFailed(keeper.ID, syscall.Errno)            {}
func (storageKeeper) Exited(keeper.ID, unix.WaitStatus, keeper.Usage) {}
func (storageKeeper) Stopped(keeper.ID, syscall.Signal)               {}
func (storageKeeper) Died(error)                                      {}

func (k storageKeeper) Gone(keeper.Outcome) {
	k.keeper = nil
	k.finishClosing()
}
