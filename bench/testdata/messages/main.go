// Messages is ../messages.c with package comm. An argument divides its rounds.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/muster/muster/comm"
)

func main() {
	ctx := context.Background()
	world, err := comm.Init(ctx)
	check(err)
	rank, fewer := world.Rank(), 1
	if len(os.Args) > 1 {
		fewer, err = strconv.Atoi(os.Args[1])
		check(err)
	}
	thereAndBack := func(numbers []float64) {
		if rank == 0 {
			check(world.Send(ctx, 1, 0, comm.Bytes(numbers)))
		}
		_, err := world.Recv(ctx, 1-rank, 0, comm.Bytes(numbers))
		check(err)
		if rank == 1 {
			check(world.Send(ctx, 0, 0, comm.Bytes(numbers)))
		}
	}
	allreduce := func(numbers []float64) { check(comm.Allreduce(ctx, world, numbers, comm.Sum)) }
	measure := func(work func([]float64), count, rounds, parts int) {
		numbers := make([]float64, count)
		for range rounds / 10 {
			work(numbers)
		}
		began := time.Now()
		for range rounds {
			work(numbers)
		}
		if rank == 0 {
			fmt.Println(time.Since(began).Nanoseconds() / int64(rounds*parts))
		}
	}
	measure(thereAndBack, 1, 50000/fewer, 2)
	measure(thereAndBack, 1<<17, 400/fewer, 2)
	measure(allreduce, 1, 50000/fewer, 1)
	measure(allreduce, 1<<17, 400/fewer, 1)
	check(world.Close(ctx))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
