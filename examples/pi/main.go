// Pi computes π in parallel, as the area under 4/(1+x²) between 0 and 1.
//
// Each rank measures its own strip of that area. Then the ranks exchange their results, and rank 0 adds them up:
//
//	mpiexec -n 8 pi
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"math"
	"os"

	"github.com/muster/muster/pmi"
)

// steps is how many rectangles the whole job adds up, however many ranks share them.
const steps = 100_000_000

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	client, err := pmi.Init(ctx)
	if err != nil {
		return err
	}
	rank, size := client.Rank(), client.Size()

	from, to := float64(rank)/float64(size), float64(rank+1)/float64(size)
	strip := area(from, to, steps/size)
	fmt.Printf("rank %d of %d (pid %d): the area from %.3f to %.3f is %.10f\n", rank, size, os.Getpid(), from, to, strip)

	strips, err := client.Allgather(ctx, binary.BigEndian.AppendUint64(nil, math.Float64bits(strip)))
	if err != nil {
		return err
	}
	if rank == 0 {
		sum := 0.0
		for _, bits := range strips {
			sum += math.Float64frombits(binary.BigEndian.Uint64(bits))
		}
		fmt.Printf("together they make pi = %.10f\n", sum)
	}
	return client.Finalize(ctx)
}

// area adds up rectangles that meet the curve at their middles.
func area(from, to float64, rectangles int) float64 {
	width := (to - from) / float64(rectangles)
	heights := 0.0
	for i := range rectangles {
		x := from + (float64(i)+0.5)*width
		heights += 4 / (1 + x*x)
	}
	return heights * width
}
