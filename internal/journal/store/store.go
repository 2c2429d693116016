// Package store keeps the checkpoints and records of a job's ranks in files. Each method blocks, and a [Store] is for one
// goroutine at a time.
//
// A rank has one file: its last checkpoint, and then its records. A checkpoint is written beside that and renamed when it is
// whole, so a torn one is never used. Nothing is synced, since the files are of no use once mpiexec is gone.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/journal"
)

// A Store is one job's folder. It makes that when it first has something to keep.
type Store struct {
	folder string
	isMade bool
	ranks  map[Rank]*kept
}

// A Rank is one of a group.
type Rank struct{ Group, Number int }

type kept struct {
	length      int64
	draftLength int64
	draftErr    error
}

// New takes the path of a folder that does not exist.
func New(folder string) *Store { return &Store{folder: folder, ranks: map[Rank]*kept{}} }

// Serve carries out a Read, an Append, a Draft or a Commit. Only the reply to a Read has anything in it.
func (s *Store) Serve(rank Rank, request journal.Message) (reply journal.Message, err error) {
	if s.ranks[rank] == nil {
		s.ranks[rank] = new(kept)
	}
	k, file := s.ranks[rank], filepath.Join(s.folder, fmt.Sprintf("group%d-rank%d", rank.Group, rank.Number))
	switch request.Kind {
	case journal.Read:
		reply.Number = k.length
		reply.Data, err = k.read(file, request.Number)
	case journal.Append:
		err = s.write(file, k.length, request.Data)
		k.length += int64(len(request.Data))
	case journal.Draft:
		err = s.draft(k, file+".draft", request)
	case journal.Commit:
		err = k.commit(file+".draft", file, request.Number)
	}
	return reply, err
}

func (k *kept) read(name string, offset int64) ([]byte, error) {
	if offset < 0 || offset >= k.length {
		return nil, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, min(k.length-offset, journal.MaxData))
	_, err = file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s has been cut short", name)
	}
	return data, err
}

// write begins the file at offset 0, and otherwise needs it to have just that length. So it notices a file that was meddled with.
func (s *Store) write(name string, offset int64, data []byte) error {
	if err := s.makeFolder(); err != nil {
		return err
	}
	flags := os.O_WRONLY | os.O_APPEND
	if offset == 0 {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	file, err := os.OpenFile(name, flags, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if end, _ := file.Seek(0, io.SeekCurrent); err == nil && len(data) > 0 && end != offset+int64(len(data)) {
		err = fmt.Errorf("%s has been changed", name)
	}
	return cmp.Or(err, file.Close())
}

func (s *Store) makeFolder() error {
	if s.isMade {
		return nil
	}
	err := cmp.Or(os.MkdirAll(filepath.Dir(s.folder), 0o777), os.Mkdir(s.folder, 0o700))
	s.isMade = err == nil
	return err
}

func (s *Store) draft(k *kept, name string, piece journal.Message) error {
	if piece.Number == 0 {
		k.draftLength, k.draftErr = 0, nil
	}
	switch {
	case k.draftErr != nil:
	case piece.Number != k.draftLength:
		k.draftErr = errTorn
	default:
		k.draftErr = s.write(name, k.draftLength, piece.Data)
		k.draftLength += int64(len(piece.Data))
	}
	if k.draftErr != nil {
		_ = os.Remove(name) // The disk may be full, and the records need room. The file may never have been made.
	}
	return k.draftErr
}

var errTorn = errors.New("the checkpoint is not whole")

func (k *kept) commit(draft, name string, length int64) error {
	if k.draftErr != nil || length != k.draftLength {
		return cmp.Or(k.draftErr, errTorn)
	}
	if err := os.Rename(draft, name); err != nil {
		return err
	}
	k.length, k.draftLength = length, 0
	return nil
}
