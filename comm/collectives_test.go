package comm_test

import (
	"context"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/muster/muster/comm"
	"github.com/muster/muster/internal/testenv"
)

// part is what one rank has for another. Some are empty, and some too long to be relayed.
func part(from, to int) []int32 {
	numbers := make([]int32, []int{0, 1, 3, 900}[(from+2*to)%4])
	for i := range numbers {
		numbers[i] = int32(from*1_000_000 + to*1000 + i)
	}
	return numbers
}

func (r *rank) parts(of func(other int) []int32) (all [][]int32) {
	for other := range r.Size() {
		all = append(all, of(other))
	}
	return all
}

// concatenate is associative and not commutative: it puts the digits of from after those of into.
func concatenate(into, from []int) { into[0], into[1] = into[0]*from[1]+from[0], into[1]*from[1] }

func collectives(r *rank) {
	me, digits := r.Rank(), 0
	for other := range r.Size() {
		digits = digits*10 + other + 1
	}
	for root := range r.Size() {
		var data []int32
		if me == root {
			data = part(root, 1)
		}
		data, err := comm.Broadcast(r.ctx, r.World, root, data)
		r.must(err)
		r.same(data, part(root, 1))

		gathered, err := comm.Gather(r.ctx, r.World, root, part(me, root))
		r.must(err)
		reduced := []int{me + 1, 10}
		r.must(comm.Reduce(r.ctx, r.World, root, reduced, concatenate))
		if me == root {
			r.same(gathered, r.parts(func(from int) []int32 { return part(from, root) }))
			r.same(reduced[0], digits)
		} else {
			r.same([]any{gathered == nil, reduced}, []any{true, []int{me + 1, 10}})
		}

		own, err := comm.Scatter(r.ctx, r.World, root, r.parts(func(to int) []int32 { return part(me, to) }))
		r.must(err)
		r.same(own, part(root, me))
	}

	all, err := comm.Allgather(r.ctx, r.World, part(me, 0))
	r.must(err)
	r.same(all, r.parts(func(from int) []int32 { return part(from, 0) }))
	all, err = comm.AllToAll(r.ctx, r.World, r.parts(func(to int) []int32 { return part(me, to) }))
	r.must(err)
	r.same(all, r.parts(func(from int) []int32 { return part(from, me) }))

	reduced, least, most := []int{me + 1, 10}, []int8{int8(me), int8(-me)}, []uint{uint(me)}
	r.must(comm.Allreduce(r.ctx, r.World, reduced, concatenate))
	r.must(comm.Allreduce(r.ctx, r.World, least, comm.Min))
	r.must(comm.Allreduce(r.ctx, r.World, most, comm.Max))
	r.same([]any{reduced[0], least, most}, []any{digits, []int8{0, int8(1 - r.Size())}, []uint{uint(r.Size() - 1)}})

	sum := []float64{math.Pow(-7.3, float64(3*me))} // Their order shows in the last bits.
	r.must(comm.Allreduce(r.ctx, r.World, sum, comm.Sum))
	sums, err := comm.Allgather(r.ctx, r.World, sum)
	r.must(err)
	r.same(len(slices.Compact(slices.Concat(sums...))), 1)
}

func TestCollectivesGiveTheRightPartsForAnySizeAndRoot(t *testing.T) {
	t.Parallel()
	for size := 1; size <= 7; size++ {
		testenv.Muster(t, "-n", strconv.Itoa(size)).Passes(t, size, scene(t, "collectives")...)
	}
}

func TestCollectivesRunEachWay(t *testing.T) { passesEachWay(t, 5, "collectives") }

func mistakes(r *rank) {
	r.refuses(r.Send(r.ctx, 2, 0, nil), "send to rank 2: the ranks go from 0 to 1")
	r.refuses(r.Send(r.ctx, 0, comm.AnyTag, nil), "the tag -1 is negative")
	_, err := r.Recv(r.ctx, 0, -4, nil)
	r.refuses(err, "the tag -4 is negative")
	_, err = comm.Broadcast(r.ctx, r.World, 5, []byte{})
	r.refuses(err, "the root is 5")

	switch {
	case r.args[0] == "lengths":
		r.refuses(comm.Allreduce(r.ctx, r.World, make([]byte, 1+r.Rank()), comm.Sum), "bytes, and this rank")
	case r.args[0] == "kinds" && r.Rank() == 0:
		r.refuses(r.Barrier(r.ctx), "rank 1 has called Allreduce in its place")
	case r.args[0] == "kinds":
		r.refuses(comm.Allreduce(r.ctx, r.World, []byte{}, comm.Sum), "rank 0 has called Barrier in its place")
	case r.Rank() == 0:
		ended, cancel := context.WithCancel(r.ctx)
		cancel()
		r.fails(r.Barrier(ended), context.Canceled)
	default:
		r.refuses(r.Barrier(r.ctx), "rank 0 has called Close")
	}
	r.refuses(r.Barrier(r.ctx), "out of step")
}

func TestAMistakeIsNamed(t *testing.T) {
	t.Parallel()
	for _, mistake := range []string{"lengths", "kinds", "cancelled"} {
		testenv.Muster(t, "-n", "2").Passes(t, 2, scene(t, "mistakes", mistake)...)
	}
}
