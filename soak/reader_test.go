package soak

import (
	"bytes"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A reader collects what comes through a pipe, and can be made stuck.
type reader struct {
	writeEnd *os.File     // It is held open until finish, so that writers may come and go.
	stuck    sync.Mutex   // The reader takes no more while another holds this.
	text     bytes.Buffer // It may be looked at after finish.
	reading  sync.WaitGroup
}

func readPipe() *reader {
	readEnd, writeEnd, err := os.Pipe()
	check(err)
	return startReader(readEnd, writeEnd)
}

func readNamedPipe(name string) *reader {
	check(unix.Mkfifo(name, 0o666))
	readEnd := must(os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0))
	return startReader(readEnd, must(os.OpenFile(name, os.O_WRONLY, 0)))
}

func startReader(readEnd, writeEnd *os.File) *reader {
	r := &reader{writeEnd: writeEnd}
	r.reading.Go(func() {
		defer readEnd.Close()
		piece := make([]byte, 16<<10)
		for {
			count, err := readEnd.Read(piece)
			if err != nil {
				return
			}
			r.stuck.Lock()
			r.text.Write(piece[:count])
			r.stuck.Unlock()
		}
	})
	return r
}

// finish is for when the job's processes are gone. It returns all that they have written.
func (r *reader) finish() string {
	r.writeEnd.Close()
	r.reading.Wait()
	return r.text.String()
}
