package comm

import (
	"bytes"
	"context"
	"fmt"
	"slices"
)

// Broadcast returns the root's data on every rank. On the other ranks, data is a buffer as for [World.Recv], and may be nil.
func Broadcast[T Number](ctx context.Context, w *World, root int, data []T) ([]T, error) {
	r, err := w.beginRound(ctx, broadcast, root)
	if err != nil {
		return nil, err
	}
	if w.rank != root && len(data) == 0 {
		data = data[:cap(data)]
	}
	got, err := r.broadcast(root, Bytes(data))
	if err == nil {
		data, err = numbersIn[T](got)
	}
	return data, r.end(err)
}

// Gather returns the data of every rank at the root, by rank, and nil on the others. The lengths may differ.
func Gather[T Number](ctx context.Context, w *World, root int, data []T) ([][]T, error) {
	r, err := w.beginRound(ctx, gather, root)
	if err != nil {
		return nil, err
	}
	all, err := allNumbers[T](r.gather(root, Bytes(data)))
	return all, r.end(err)
}

// Scatter returns on each rank the part that the root has for it. The lengths may differ. Only the root's parts count.
func Scatter[T Number](ctx context.Context, w *World, root int, parts [][]T) (own []T, err error) {
	r, err := w.beginRound(ctx, scatter, root)
	if err != nil {
		return nil, err
	}
	got, err := r.scatter(root, allBytes(parts))
	if err == nil {
		own, err = numbersIn[T](got)
	}
	return own, r.end(err)
}

// Allgather is [Gather] with the result on every rank.
func Allgather[T Number](ctx context.Context, w *World, data []T) ([][]T, error) {
	r, err := w.beginRound(ctx, allgather, 0)
	if err != nil {
		return nil, err
	}
	all, err := allNumbers[T](r.allgather(Bytes(data)))
	return all, r.end(err)
}

// AllToAll sends each rank its part, and returns what each has sent to this one, by rank. The lengths may differ.
func AllToAll[T Number](ctx context.Context, w *World, parts [][]T) ([][]T, error) {
	r, err := w.beginRound(ctx, allToAll, 0)
	if err != nil {
		return nil, err
	}
	all, err := allNumbers[T](r.allToAll(allBytes(parts)))
	return all, r.end(err)
}

func (r round) broadcast(root int, data []byte) (_ []byte, err error) {
	tree := treeOf(r.rank, root, r.size)
	if !tree.isRoot {
		data, err = r.receiveFrom(tree.parent, data)
	}
	for _, child := range slices.Backward(tree.children) {
		if err == nil {
			err = r.sendTo(child.rank, data)
		}
	}
	return data, err
}

func (r round) gather(root int, data []byte) ([][]byte, error) {
	tree := treeOf(r.rank, root, r.size)
	parts := [][]byte{data}
	for _, child := range tree.children {
		got, err := r.receiveFrom(child.rank, nil)
		if err != nil {
			return nil, err
		}
		parts, err = unpack(parts, got, child.count)
		if err != nil {
			return nil, err
		}
	}
	if !tree.isRoot {
		return nil, r.sendTo(tree.parent, pack(parts))
	}
	parts[0] = bytes.Clone(data)
	return r.byRank(parts), nil
}

// byRank takes parts that start with this rank's.
func (r round) byRank(parts [][]byte) [][]byte {
	return slices.Concat(parts[r.size-r.rank:], parts[:r.size-r.rank])
}

func (r round) checkCount(parts [][]byte) error {
	if len(parts) != r.size {
		return fmt.Errorf("there are %d parts for %d ranks", len(parts), r.size)
	}
	return nil
}

func (r round) scatter(root int, parts [][]byte) ([]byte, error) {
	tree := treeOf(r.rank, root, r.size)
	if tree.isRoot {
		if err := r.checkCount(parts); err != nil {
			return nil, err
		}
		parts = slices.Concat(parts[root:], parts[:root])
	} else {
		got, err := r.receiveFrom(tree.parent, nil)
		if err != nil {
			return nil, err
		}
		parts, err = unpack(nil, got, tree.count)
		if err != nil {
			return nil, err
		}
	}
	for _, child := range slices.Backward(tree.children) {
		if err := r.sendTo(child.rank, pack(parts[child.offset:][:child.count])); err != nil {
			return nil, err
		}
	}
	return bytes.Clone(parts[0]), nil
}

// allgather is Bruck's: at each step a rank takes all that the one after its run has, and so doubles its run.
func (r round) allgather(data []byte) ([][]byte, error) {
	parts := [][]byte{bytes.Clone(data)}
	for len(parts) < r.size {
		count := min(len(parts), r.size-len(parts))
		got, err := r.swap(r.after(-len(parts)), pack(parts[:count]), r.after(len(parts)), nil)
		if err != nil {
			return nil, err
		}
		parts, err = unpack(parts, got, count)
		if err != nil {
			return nil, err
		}
	}
	return r.byRank(parts), nil
}
