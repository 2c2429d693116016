package comm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/comm/internal/protocol"
	"github.com/muster/muster/internal/journal"
)

// Checkpoint saves the rank as it is now, and returns once the job has it safe. A new process of this rank gets state from
// [World.Restored], and must go on as this one does after the call. The other ranks take no part, and may save at other times.
//
// No other call of the World may be under way meanwhile. The program must send and receive the same whether it calls Checkpoint
// or not, and whether that fails. If it does, the job has either this checkpoint or the last.
//
// Without -restart rank, Checkpoint does nothing.
func (w *World) Checkpoint(ctx context.Context, state []byte) error {
	if err := w.checkpoint(ctx, state); err != nil {
		return fmt.Errorf("comm: checkpoint: %w", err)
	}
	return nil
}

// CheckpointDue reports whether the job wants a checkpoint of this rank: because its turn has come under -checkpoint-interval,
// or because other ranks hold many copies for it. It stays true until a Checkpoint succeeds, and is cheap enough for every step.
func (w *World) CheckpointDue() bool { return w.recovery != nil && w.recovery.isDue.Load() }

// Restored returns the state of the checkpoint that this process has started from, or nil if it starts from the beginning.
func (w *World) Restored() []byte {
	if w.recovery == nil {
		return nil
	}
	return w.recovery.restored
}

func (w *World) checkpoint(ctx context.Context, state []byte) (err error) {
	var image *protocol.Checkpoint
	w.pump.do(func() {
		err = errors.Join(ctx.Err(), w.refusal())
		switch {
		case err != nil || w.recovery == nil:
		case w.calls > 0 || len(w.collective.turn) > 0:
			err = fmt.Errorf("%w: another call is under way", ErrOverlap)
		default:
			w.isSaving = true
			w.recovery.sendRecords() // The job drops all records that come before the commit.
			image = w.pump.engine.Checkpoint(state)
		}
	})
	if image == nil {
		return err
	}
	defer w.pump.do(func() { w.isSaving = false })
	return w.recovery.save(ctx, image)
}

func (r *recovery) save(ctx context.Context, image *protocol.Checkpoint) error {
	d := &draft{ctx: ctx, job: r.job}
	buffered := bufio.NewWriterSize(d, journal.MaxData)
	if err := image.Write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	committed := make(chan error, 1)
	err := r.job.post(journal.Message{Kind: journal.Commit, Number: d.length}, func(_ journal.Message, err error) {
		if err == nil {
			r.isDue.Store(false) // This is in order with the job's notices.
			r.world.pump.do(func() { r.world.pump.engine.Saved(image) })
		}
		committed <- err
	})
	if err != nil {
		return err
	}
	select {
	case err := <-committed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A draft sends a checkpoint to the job, with a few pieces on their way at a time. The job refuses the commit if it lacks one.
type draft struct {
	ctx      context.Context
	job      *jobClient
	length   int64
	underway []func(context.Context) (journal.Message, error)
}

func (d *draft) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, journal.MaxData) {
		if len(d.underway) == journal.MaxUnanswered/2 {
			if _, err := d.underway[0](d.ctx); err != nil {
				return 0, err
			}
			d.underway = d.underway[1:]
		}
		d.underway = append(d.underway, d.job.begin(journal.Message{Kind: journal.Draft, Number: d.length, Data: piece}))
		d.length += int64(len(piece))
	}
	return len(data), nil
}
