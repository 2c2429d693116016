package sys_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/sys"
)

func polledPipe(t *testing.T) (reader, writer sys.PolledFile) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(r.Close(), w.Close()) }) // The test may have closed either.
	return sys.Polled(r), sys.Polled(w)
}

func TestAPolledFileCarriesMoreThanItsPipeHolds(t *testing.T) {
	reader, writer := polledPipe(t)
	sent := bytes.Repeat([]byte("0123456"), 1<<20)
	wrote := make(chan error)
	go func() {
		_, err := writer.Write(sent)
		wrote <- errors.Join(err, writer.Close())
	}()
	got, readErr := io.ReadAll(reader)
	if err := errors.Join(readErr, <-wrote); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d of %d bytes, with the error %v", len(got), len(sent), err)
	}
}

func TestClosingAPolledFileEndsItsReadAndFailsItsPeersWrite(t *testing.T) {
	reader, writer := polledPipe(t)
	ended := make(chan error)
	go func() {
		_, err := reader.Read(make([]byte, 1))
		ended <- err
	}()
	if err := reader.Close(); err != nil {
		t.Fatal(err)
	}
	if err := <-ended; !errors.Is(err, os.ErrClosed) {
		t.Errorf("the read gave %v, want ErrClosed", err)
	}
	if _, err := writer.Write([]byte("x")); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("the write gave %v, want EPIPE", err)
	}
}
