package comm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/comm/internal/protocol"
	"github.com/muster/muster/comm/internal/transport"
	"github.com/muster/muster/internal/journal"
)

// tickTime gives a stuck rank ten seconds. Counting ticks leaves out the time for which a job is suspended.
const tickTime = 10 * time.Second / protocol.StuckTicks

// A recovery is what a World has under -restart rank: the engine's dealings with the job. The pump's lock guards all but the atomics.
type recovery struct {
	world *World
	job   *jobClient
	start int

	restored  []byte
	isDue     atomic.Bool
	isSending []atomic.Bool // by peer

	isRunning bool   // The engine and the connector are there.
	records   []byte // that have not been sent
	batches   int    // of records, that the job has yet to answer
	failed    chan struct{}

	stopTicks chan struct{}
	ticking   sync.WaitGroup
}

// joinJob learns the rank's place from the job, since PMI's node map does not follow a rank that has moved.
func joinJob(ctx context.Context, w *World, variable string, place *transport.Config) (*recovery, error) {
	r := &recovery{world: w, isSending: make([]atomic.Bool, w.size), failed: make(chan struct{}), stopTicks: make(chan struct{})}
	job, ticket, err := dialJob(ctx, variable, r.notice)
	if err != nil {
		return nil, err
	}
	r.job = job
	seat, err := job.ask(ctx, journal.Message{Kind: journal.Join, Number: ticket})
	if err != nil {
		job.close()
		return nil, err
	}
	r.start = seat.Start
	place.Start, place.Node, place.IsSpread = seat.Start, seat.Rank, seat.Number > 1
	return r, nil
}

func copyLimit() (int64, error) {
	text := os.Getenv(journal.CopyLimitVariable)
	mebibytes, err := strconv.ParseInt(text, 10, 64)
	if err != nil || mebibytes < 1 || mebibytes > math.MaxInt32 {
		return 0, fmt.Errorf("%s is %q, and should be a number of MiB", journal.CopyLimitVariable, text)
	}
	return mebibytes << 20, nil
}

// begin restores the rank. It takes no connection before that.
func (r *recovery) begin(ctx context.Context) (err error) {
	w := r.world
	var kept []byte
	if r.start > 0 {
		kept, err = r.readKept(ctx)
		if err != nil {
			return err
		}
	}
	address := w.connector.endpoint.Address().String()
	welcome, err := r.job.ask(ctx, journal.Message{Kind: journal.Announce, Data: []byte(address)})
	if err != nil {
		return err
	}
	w.pump.do(func() {
		w.connector.patience = time.Duration(welcome.Number)*time.Second + time.Minute
		r.isRunning = true
		if r.start == 0 {
			close(w.pump.released)
		} else {
			r.restored, err = w.pump.engine.Restore(kept)
		}
	})
	if err != nil {
		_, _ = r.job.ask(ctx, journal.Message{Kind: journal.Fail, Data: []byte("cannot start again: " + err.Error())}) // The error is returned too.
		return err
	}
	r.ticking.Go(r.tick)
	return nil
}

func (r *recovery) readKept(ctx context.Context) (kept []byte, err error) {
	for {
		piece, err := r.job.ask(ctx, journal.Message{Kind: journal.Read, Number: int64(len(kept))})
		if err != nil || len(piece.Data) == 0 {
			return kept, err
		}
		if kept == nil {
			kept = make([]byte, 0, piece.Number)
		}
		kept = append(kept, piece.Data...)
	}
}

func (r *recovery) tick() {
	ticker := time.NewTicker(tickTime)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.world.pump.do(r.world.pump.engine.Tick)
		case <-r.stopTicks:
			return
		}
	}
}

// find is the [directory].
func (r *recovery) find(ctx context.Context, peer int) (transport.Identity, transport.Address, error) {
	reply, err := r.job.ask(ctx, journal.Message{Kind: journal.Lookup, Rank: peer})
	if err != nil || len(reply.Data) == 0 { // If the job is gone, notice ends all calls.
		return transport.Identity{}, transport.Address{}, errDown
	}
	address, err := transport.ParseAddress(string(reply.Data))
	return transport.Identity{Rank: peer, Start: reply.Start}, address, err
}

func (r *recovery) notice(notice journal.Message, err error) {
	if notice.Kind == journal.Due {
		r.isDue.Store(true)
		return
	}
	w := r.world
	w.pump.do(func() {
		switch {
		case !r.isRunning:
		case err != nil:
			r.shut(err)
		case notice.Kind == journal.Moved && notice.Rank != w.rank:
			w.connector.moved(transport.Identity{Rank: notice.Rank, Start: notice.Start})
		}
	})
}

// post is for a request that needs no care for errors: the end of the connection ends all calls, and the job refuses these
// only when it fails. Then runs under the pump's lock.
func (r *recovery) post(request journal.Message, then func()) {
	_ = r.job.post(request, func(_ journal.Message, err error) {
		if err == nil {
			r.world.pump.do(then)
		}
	})
}

// Record is part of [protocol.Host].
func (r *recovery) Record(record []byte) {
	r.records = append(r.records, record...)
	if r.batches == 0 {
		r.sendRecords()
	}
}

// sendRecords is usually called only when no batch is on its way, so that the records of a busy rank go together.
func (r *recovery) sendRecords() {
	for batch := range slices.Chunk(r.records, journal.MaxData) {
		r.batches++
		bytes := len(batch)
		r.post(journal.Message{Kind: journal.Append, Data: batch}, func() {
			r.batches--
			r.world.pump.engine.RecordsSafe(bytes)
			if r.batches == 0 {
				r.sendRecords()
			}
		})
	}
	r.records = r.records[:0]
}

// Urge is part of [protocol.Host].
func (r *recovery) Urge(peer int) {
	_ = r.job.post(journal.Message{Kind: journal.Urge, Rank: peer}, nil) // The end of the connection ends all calls.
}

// CaughtUp is part of [protocol.Host].
func (r *recovery) CaughtUp() {
	r.post(journal.Message{Kind: journal.CaughtUp}, func() {
		r.world.pump.engine.Release()
		close(r.world.pump.released)
	})
}

// Fail is part of [protocol.Host]. The calls end only when the job knows, or it would take the program's exit for a death
// that a restart can mend.
func (r *recovery) Fail(cause string) {
	r.post(journal.Message{Kind: journal.Fail, Data: []byte(cause)}, func() { r.shut(errors.New("this rank " + cause)) })
}

func (r *recovery) shut(err error) {
	if r.world.pump.engine.Refusal() == nil {
		r.world.pump.engine.Shut(err)
		close(r.failed)
	}
}

// awaitAll is Close's barrier. This rank's copies may be needed until every rank has caught up and is in it.
func (r *recovery) awaitAll(ctx context.Context) error {
	pump := r.world.pump
	select {
	case <-pump.released:
	case <-r.failed:
	}
	var err error
	pump.do(func() {
		r.sendRecords()
		err = pump.engine.Refusal()
	})
	if err != nil {
		return err
	}
	_, err = r.job.ask(ctx, journal.Message{Kind: journal.Close})
	return err
}

func (r *recovery) close() {
	close(r.stopTicks)
	r.ticking.Wait()
	r.job.close()
}
