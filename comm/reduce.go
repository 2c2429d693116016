package comm

import (
	"context"
	"fmt"
	"slices"
)

// Sum is the operation of a reduction that adds.
func Sum[T Number](into, from []T) {
	for i, value := range from[:len(into)] {
		into[i] += value
	}
}

// Min is the operation that keeps the lesser, or NaN if either is.
func Min[T Real](into, from []T) {
	for i, value := range from[:len(into)] {
		into[i] = min(into[i], value)
	}
}

// Max is the operation that keeps the greater, or NaN if either is.
func Max[T Real](into, from []T) {
	for i, value := range from[:len(into)] {
		into[i] = max(into[i], value)
	}
}

// Allreduce combines the data of all ranks, which must have one length, and leaves the result in data on every rank.
//
// The operation is [Sum], [Min], [Max] or the program's own. It combines two slices element by element into the first, which is
// that of the lower ranks. It must be associative, and need not be commutative.
//
// The grouping depends only on the number of ranks, so floats give the same bits on every rank and in every run.
func Allreduce[T Number](ctx context.Context, w *World, data []T, op func(into, from []T)) error {
	r, err := w.beginRound(ctx, allreduce, 0)
	if err != nil {
		return err
	}
	return r.end(reduction[T]{r, op}.toAll(data))
}

// Reduce is [Allreduce] with the result only in the root's data. That of the other ranks is unchanged.
func Reduce[T Number](ctx context.Context, w *World, root int, data []T, op func(into, from []T)) error {
	r, err := w.beginRound(ctx, reduce, root)
	if err != nil {
		return err
	}
	return r.end(reduction[T]{r, op}.toRoot(root, data))
}

type reduction[T Number] struct {
	round
	op func(into, from []T)
}

// toAll doubles the ranks that each has combined at every step. If their number is no power of two, the first few pair up before
// that, and one of each pair stands for both.
func (r reduction[T]) toAll(data []T) error {
	players := 1
	for players*2 <= r.size {
		players *= 2
	}
	pairs := r.size - players
	rankOf := func(player int) int { return player + min(player, pairs) }
	isPaired := r.rank < 2*pairs
	if isPaired && r.rank%2 == 1 {
		if err := r.sendTo(r.rank-1, Bytes(data)); err != nil {
			return err
		}
		return r.replace(r.rank-1, data)
	}

	player := r.rank - pairs
	if isPaired {
		player = r.rank / 2
		if err := r.addFrom(r.rank+1, data); err != nil {
			return err
		}
	}
	for bit := 1; bit < players; bit *= 2 {
		if err := r.combineWith(rankOf(player^bit), data); err != nil {
			return err
		}
	}
	if isPaired {
		return r.sendTo(r.rank+1, Bytes(data))
	}
	return nil
}

// toRoot gathers the result at rank 0 first, so that its bits do not depend on the root.
func (r reduction[T]) toRoot(root int, data []T) error {
	tree, partial := treeOf(r.rank, 0, r.size), data
	if r.rank != root && len(tree.children) > 0 {
		partial = slices.Clone(data)
	}
	for _, child := range tree.children {
		if err := r.addFrom(child.rank, partial); err != nil {
			return err
		}
	}
	switch {
	case r.rank == 0 && root == 0:
		return nil
	case r.rank == 0:
		return r.sendTo(root, Bytes(partial))
	}
	err := r.sendTo(tree.parent, Bytes(partial))
	if err == nil && r.rank == root {
		err = r.replace(0, data)
	}
	return err
}

func (r reduction[T]) replace(peer int, data []T) error {
	got, err := r.receiveFrom(peer, Bytes(data))
	_, err = r.asLongAs(data, peer, got, err)
	return err
}

// addFrom is for a higher rank.
func (r reduction[T]) addFrom(peer int, data []T) error {
	got, err := r.receiveFrom(peer, r.scratchFor(data))
	other, err := r.asLongAs(data, peer, got, err)
	if err == nil {
		r.op(data, other)
	}
	return err
}

func (r reduction[T]) combineWith(peer int, data []T) error {
	got, err := r.swap(peer, Bytes(data), peer, r.scratchFor(data))
	other, err := r.asLongAs(data, peer, got, err)
	switch {
	case err != nil:
	case peer > r.rank:
		r.op(data, other)
	default:
		r.op(other, data)
		copy(data, other)
	}
	return err
}

func (r reduction[T]) scratchFor(data []T) []byte {
	length := len(Bytes(data))
	r.collective.scratch = slices.Grow(r.collective.scratch[:0], length)
	return r.collective.scratch[:length]
}

// asLongAs takes the result of a receive.
func (r reduction[T]) asLongAs(data []T, peer int, got []byte, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	if len(got) != len(Bytes(data)) {
		return nil, fmt.Errorf("rank %d has %d bytes, and this rank %d", peer, len(got), len(Bytes(data)))
	}
	return numbersIn[T](got)
}
