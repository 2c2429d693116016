package pmi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/pmi"
)

// scenes are what the ranks of a real job do, by name.
var scenes = map[string]func(*rank){
	"exchange": exchange, "text": textArrivesOrIsRefused, "any-text": anyText, "allgather": allgather,
	"crowd": crowd, "cancel": cancelledGather, "replace": replacedOrRefused, "names": names, "spaces": spaces, "no-spaces": noSpaces,
	"again": again, "facts": facts, "long-map": longMap, "abort": abort, "abort-in-barrier": abortInBarrier,
	"spawn": spawn, "child": child, "bad-spawn": badSpawn, "no-spawn": noSpawn,
	"many-barriers": manyBarriers, "conflict": conflictingPuts, "bulk": bulk, "read-only": readOnly, "no-descriptors": noDescriptors,
	"killed-between-gathers": killedBetweenGathers,
}

func exchange(r *rank) {
	r.must(r.Put(r.ctx, fmt.Sprint("k", r.Rank()), fmt.Sprint("v", r.Rank())))
	r.has(fmt.Sprint("k", r.Rank()), fmt.Sprint("v", r.Rank()))
	r.must(r.Barrier(r.ctx))
	for other := range r.Size() {
		r.has(fmt.Sprint("k", other), fmt.Sprint("v", other))
	}
	_, err := r.Get(r.ctx, "absent")
	r.fails(err, pmi.ErrNotFound)
}

var (
	plainValues   = []string{"a=b=c", "=", "#$[]/(),;", "tab\tand\r", "\xff\xfeπ", strings.Repeat("x", 1023)}
	awkwardValues = []string{"", " ", " a  b ", `a\b\`, "x rc=1 key=y found=TRUE", strings.Repeat("x", 1024), strings.Repeat("x", 64<<10)}
)

func textArrivesOrIsRefused(r *rank) {
	stored := map[string]string{}
	for i, value := range append(plainValues, awkwardValues...) {
		err := r.Put(r.ctx, fmt.Sprint(i, "-", r.Rank()), value)
		if i < len(plainValues) {
			r.must(err)
		}
		if err == nil {
			stored[fmt.Sprint(i, "-", r.next())] = value
		}
	}
	for _, key := range []string{"a=b", `a\b`, strings.Repeat("k", 62), strings.Repeat("k", 63), strings.Repeat("k", 1023)} {
		if r.Put(r.ctx, fmt.Sprint(key, r.Rank()), strconv.Itoa(r.Rank())) == nil {
			stored[fmt.Sprint(key, r.next())] = strconv.Itoa(r.next())
		}
	}
	r.must(r.Barrier(r.ctx))
	for key, value := range stored {
		r.has(key, value)
	}
}

// replacedOrRefused puts enough keys to make Hydra enlarge its table, which is when it returns to old values.
func replacedOrRefused(r *rank) {
	stored := map[string]string{}
	for round := range 4 {
		for i := range 100 {
			if err := r.Put(r.ctx, fmt.Sprint(i, "-", r.Rank()), strconv.Itoa(round)); err == nil || round == 0 {
				r.must(err)
				stored[fmt.Sprint(i, "-", r.next())] = strconv.Itoa(round)
			} else {
				r.fails(err, pmi.ErrExists)
			}
		}
		r.must(r.Barrier(r.ctx))
		for key, value := range stored {
			r.has(key, value)
		}
		r.must(r.Barrier(r.ctx))
	}
}

func anyText(r *rank) {
	for _, value := range awkwardValues {
		r.must(r.Put(r.ctx, strconv.Itoa(r.Rank()), value))
		r.must(r.Barrier(r.ctx))
		r.has(strconv.Itoa(r.next()), value)
		r.must(r.Barrier(r.ctx))
	}
	service := fmt.Sprint(" my service ", r.Rank())
	r.must(r.Publish(r.ctx, service, "a service=b rc=1 "))
	port, err := r.Lookup(r.ctx, service)
	r.must(err)
	r.same(port, "a service=b rc=1 ")
}

func (r *rank) gathers(share func(rank int) []byte) {
	all, err := r.Allgather(r.ctx, share(r.Rank()))
	r.must(err)
	r.same(len(all), r.Size())
	for other := range all {
		r.same(string(all[other]), string(share(other)))
	}
}

func allgather(r *rank) {
	// Lengths on both sides of one full piece, for Hydra and for Muster. Each round shifts them by a rank.
	lengths := []int{0, 1, 758, 759, 760, 100_000, 49_143, 49_144, 2}
	for round := range lengths {
		r.gathers(func(rank int) []byte {
			length := lengths[(round+rank)%len(lengths)]
			return bytes.Repeat([]byte{0, '\n', ' ', '\\', 0xff, byte(rank), byte(round)}, length)[:length]
		})
	}
}

func crowd(r *rank) {
	for _, collective := range []func(){
		func() { r.must(r.Barrier(r.ctx)) },
		func() { r.gathers(func(rank int) []byte { return bytes.Repeat([]byte{byte(rank)}, 2000) }) },
	} {
		var goroutines sync.WaitGroup
		for g := range 6 {
			goroutines.Go(collective)
			goroutines.Go(func() {
				for i := range 10 {
					key := fmt.Sprintf("%d-%d-%d", r.Rank(), g, i)
					r.must(r.Put(r.ctx, key, key))
					r.has(key, key)
					_, err := r.Get(r.ctx, "absent")
					r.fails(err, pmi.ErrNotFound)
				}
			})
		}
		goroutines.Wait()
	}
}

// An impatient context is alive when a call begins, and ends as soon as the call waits on it.
type impatient struct {
	context.Context
	cancel func()
}

func newImpatient(parent context.Context) impatient {
	ctx, cancel := context.WithCancel(parent)
	return impatient{ctx, cancel}
}

func (i impatient) Done() <-chan struct{} {
	i.cancel()
	return i.Context.Done()
}

func cancelledGather(r *rank) {
	if r.Rank() == 0 {
		data := []byte("first")
		if _, err := r.Allgather(newImpatient(r.ctx), data); err != nil { // it may have won the race
			r.fails(err, context.Canceled)
		}
		clear(data)
	} else {
		r.gathers(func(int) []byte { return []byte("first") })
	}
	r.gathers(func(int) []byte { return []byte("second") })
}

func names(r *rank) {
	service := fmt.Sprint("service", r.Rank())
	_, err := r.Lookup(r.ctx, service)
	r.fails(err, pmi.ErrNotFound)
	r.must(r.Publish(r.ctx, service, fmt.Sprint("host:", r.Rank())))
	r.fails(r.Publish(r.ctx, service, "another"), pmi.ErrExists)
	r.must(r.Barrier(r.ctx))
	port, err := r.Lookup(r.ctx, fmt.Sprint("service", r.next()))
	r.must(err)
	r.same(port, fmt.Sprint("host:", r.next()))
	r.must(r.Barrier(r.ctx))
	r.must(r.Unpublish(r.ctx, service))
	r.fails(r.Unpublish(r.ctx, service), pmi.ErrNotFound)
}

func spaces(r *rank) {
	mine, err := r.CreateSpace(r.ctx)
	r.must(err)
	for _, key := range []string{"c", "d", "b"} {
		r.must(mine.Put(r.ctx, key, "of "+key))
	}
	all, err := r.Allgather(r.ctx, []byte(mine.Name()))
	r.must(err)
	theirs := r.OpenSpace(string(all[r.next()]))
	value, err := theirs.Get(r.ctx, "b")
	r.must(err)
	r.same(value, "of b")
	_, err = r.Get(r.ctx, "b")
	r.fails(err, pmi.ErrNotFound)

	var walked []string
	r.must(theirs.Walk(r.ctx, func(key, value string) error {
		walked = append(walked, key, value)
		return theirs.Put(r.ctx, "a", "moves the others up")
	}))
	r.same(walked, []string{"b", "of b", "c", "of c", "d", "of d"})
	stop := func(string, string) error { return os.ErrClosed }
	r.fails(theirs.Walk(r.ctx, stop), os.ErrClosed)
	r.must(r.GroupSpace().Walk(r.ctx, stop)) // Allgather's keys do not show

	r.must(theirs.Destroy(r.ctx))
	r.must(r.Barrier(r.ctx))
	_, err = mine.Get(r.ctx, "b")
	for _, err := range []error{err, mine.Put(r.ctx, "k", "v"), mine.Walk(r.ctx, stop), mine.Destroy(r.ctx)} {
		r.fails(err, pmi.ErrNotFound)
	}
	r.same(r.GroupSpace().Destroy(r.ctx) != nil, true)
}

func noSpaces(r *rank) {
	_, createErr := r.CreateSpace(r.ctx)
	_, getErr := r.OpenSpace("other").Get(r.ctx, "k")
	own := r.GroupSpace()
	for _, err := range []error{createErr, getErr, r.OpenSpace("other").Put(r.ctx, "k", "v"), own.Walk(r.ctx, nil), own.Destroy(r.ctx)} {
		r.fails(err, errors.ErrUnsupported)
	}
	exchange(r)
}

func again(r *rank) {
	for round := range 5 {
		r.gathers(func(rank int) []byte { return []byte{byte(rank), byte(round)} })
		r.must(r.Finalize(r.ctx))
		r.fails(r.Barrier(r.ctx), pmi.ErrFinalized)
		r.init()
	}
}

func facts(r *rank) {
	universe, err := r.UniverseSize(r.ctx)
	r.must(err)
	nodes, err := r.NodeMap(r.ctx)
	r.must(err)
	r.same([]string{strconv.Itoa(r.AppNum()), strconv.Itoa(universe), nodes.String()}, r.args)
	r.same(r.Spawned(), false)
}

func longMap(r *rank) {
	_, err := r.Get(r.ctx, "PMI_process_mapping")
	r.fails(err, pmi.ErrNotFound)
	nodes, err := r.NodeMap(r.ctx)
	r.must(err)
	r.same([]int{nodes.Node(r.Rank()), nodes.LocalRank(r.Rank())}, []int{r.Rank() % 2, r.Rank() / 2})
}

func abort(r *rank) {
	code, err := strconv.Atoi(r.args[0])
	r.must(err)
	if r.Rank() == 0 {
		r.Abort(code, "out of cheese\nredo from start")
	}
	r.must(r.Barrier(r.ctx))
}

func abortInBarrier(r *rank) {
	if r.Rank() == 0 {
		ctx, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
		defer cancel()
		r.fails(r.Barrier(ctx), context.DeadlineExceeded)
		r.Abort(7, "tired of waiting")
	}
	<-r.ctx.Done()
}
