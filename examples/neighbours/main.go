// Each rank tells the others its address, and reads that of the next.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/pmi"
)

func main() {
	ctx := context.Background()
	client, err := pmi.Init(ctx)
	must(err)
	rank, size := client.Rank(), client.Size()

	must(client.Put(ctx, fmt.Sprint("address-", rank), fmt.Sprint("go:", 7000+rank)))
	must(client.Barrier(ctx))

	address, err := client.Get(ctx, fmt.Sprint("address-", (rank+1)%size))
	must(err)
	fmt.Printf("rank %d of %d: the next is at %s\n", rank, size, address)
	must(client.Finalize(ctx))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
