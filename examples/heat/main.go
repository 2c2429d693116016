// Heat spreads warmth over a square plate whose top edge is held hot. Each rank has a band of its rows, and swaps the band's edges
// with its neighbours at every step. Kill any rank, and the answer stays the same:
//
//	mpiexec -n 4 -restart rank -max-restarts 10 -checkpoint-interval 1s heat -steps 20000
package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"log"

	"github.com/muster/muster/comm"
)

func main() {
	log.SetFlags(0)
	side := flag.Int("side", 256, "cells along an edge of the plate")
	steps := flag.Int("steps", 2000, "steps to take")
	flag.Parse()
	if err := run(context.Background(), *side, *steps); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, side, steps int) error {
	world, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	if side < world.Size() {
		return fmt.Errorf("%d rows are too few for %d ranks", side, world.Size())
	}
	b := newBand(side, world.Rank(), world.Size())
	if saved := world.Restored(); saved != nil {
		b.load(saved)
		log.Printf("rank %d goes on from step %d", world.Rank(), b.step)
	}

	for b.step < steps {
		if err := b.swapEdges(ctx, world); err != nil {
			return err
		}
		b.relax()
		if world.CheckpointDue() {
			if err := world.Checkpoint(ctx, b.save()); err != nil {
				return err
			}
		}
	}

	total := []float64{b.warmth()}
	if err := comm.Reduce(ctx, world, 0, total, comm.Sum); err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Printf("the mean temperature after %d steps is %.12f\n", steps, total[0]/float64(side*side))
	}
	return world.Close(ctx)
}

// A band is one rank's rows, between two more that hold its neighbours' edges.
type band struct {
	step        int
	side, rows  int
	cells, next []float64
}

func newBand(side, rank, ranks int) *band {
	rows := side*(rank+1)/ranks - side*rank/ranks
	b := &band{side: side, rows: rows, cells: make([]float64, (rows+2)*side), next: make([]float64, (rows+2)*side)}
	if rank == 0 {
		for column := range side {
			b.cells[column], b.next[column] = 100, 100
		}
	}
	return b
}

func (b *band) row(number int) []byte { return comm.Bytes(b.cells[number*b.side:][:b.side]) }

func (b *band) swapEdges(ctx context.Context, world *comm.World) error {
	const tag = 0
	above, below := world.Rank()-1, world.Rank()+1
	swap := func(neighbour, own, theirs int) error {
		if neighbour < 0 || neighbour == world.Size() {
			return nil
		}
		_, err := world.SendRecv(ctx, neighbour, tag, b.row(own), neighbour, tag, b.row(theirs))
		return err
	}
	if world.Rank()%2 == 0 { // Even ranks look down first and odd ones up, so all pairs swap at once.
		return cmp.Or(swap(below, b.rows, b.rows+1), swap(above, 1, 0))
	}
	return cmp.Or(swap(above, 1, 0), swap(below, b.rows, b.rows+1))
}

// relax gives each cell the mean of its four neighbours. The left and right edges stay cold.
func (b *band) relax() {
	for row := 1; row <= b.rows; row++ {
		for at := row*b.side + 1; at < (row+1)*b.side-1; at++ {
			b.next[at] = (b.cells[at-1] + b.cells[at+1] + b.cells[at-b.side] + b.cells[at+b.side]) / 4
		}
	}
	b.cells, b.next = b.next, b.cells
	b.step++
}

func (b *band) warmth() (sum float64) {
	for _, cell := range b.cells[b.side : (b.rows+1)*b.side] {
		sum += cell
	}
	return sum
}

func (b *band) save() []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(b.step)), comm.Bytes(b.cells)...)
}

func (b *band) load(saved []byte) {
	b.step = int(binary.LittleEndian.Uint64(saved))
	copy(comm.Bytes(b.cells), saved[8:])
}
