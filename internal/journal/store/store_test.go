package store

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/journal"
)

func TestWhatIsKeptIsTheLastWholeCheckpointAndTheRecordsAfterIt(t *testing.T) {
	s := New(filepath.Join(t.TempDir(), "new", "job"))
	for i, step := range []struct {
		kind    journal.Kind
		number  int64
		data    string
		isError bool
		kept    string
	}{
		{journal.Append, 0, "r1", false, "r1"},
		{journal.Draft, 0, "torn", false, "r1"},
		{journal.Append, 0, "r2", false, "r1r2"},
		{journal.Draft, 0, "AB", false, "r1r2"},
		{journal.Commit, 3, "", true, "r1r2"},
		{journal.Draft, 2, "C", false, "r1r2"},
		{journal.Commit, 3, "", false, "ABC"},
		{journal.Append, 0, "r3", false, "ABCr3"},
		{journal.Draft, 0, "D", false, "ABCr3"},
		{journal.Draft, 5, "after a gap", true, "ABCr3"},
		{journal.Commit, 1, "", true, "ABCr3"},
	} {
		_, err := s.Serve(Rank{}, journal.Message{Kind: step.kind, Number: step.number, Data: []byte(step.data)})
		reply, readErr := s.Serve(Rank{}, journal.Message{Kind: journal.Read})
		if (err != nil) != step.isError || readErr != nil || string(reply.Data) != step.kept {
			t.Fatalf("step %d gives %v, and then %q is kept (%v); want %q", i, err, reply.Data, readErr, step.kept)
		}
	}
}

func TestAFileThatWasCutShortIsAnError(t *testing.T) {
	s := New(filepath.Join(t.TempDir(), "job"))
	record := journal.Message{Kind: journal.Append, Data: []byte("record")}
	if _, err := s.Serve(Rank{}, record); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(filepath.Join(s.folder, "group0-rank0"), 2); err != nil {
		t.Fatal(err)
	}
	for _, request := range []journal.Message{{Kind: journal.Read}, record} {
		if _, err := s.Serve(Rank{}, request); err == nil {
			t.Errorf("a request of kind %d succeeds", request.Kind)
		}
	}
}
