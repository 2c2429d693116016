package pmi_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/pmi"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Each rank tells the one before it where it can be reached. Started alone, as here, a rank is its own neighbour.
func Example() {
	ctx := context.Background()
	client, err := pmi.Init(ctx)
	must(err)
	rank, size := client.Rank(), client.Size()

	must(client.Put(ctx, fmt.Sprint("address-", rank), fmt.Sprint("localhost:", 7000+rank)))
	must(client.Barrier(ctx))
	address, err := client.Get(ctx, fmt.Sprint("address-", (rank+1)%size))
	must(err)

	fmt.Printf("rank %d of %d will call %s\n", rank, size, address)
	must(client.Finalize(ctx))
	// Output: rank 0 of 1 will call localhost:7000
}

func ExampleClient_Allgather() {
	ctx := context.Background()
	client, err := pmi.Init(ctx)
	must(err)

	all, err := client.Allgather(ctx, []byte("any bytes\x00\n"))
	must(err)
	for rank, data := range all {
		fmt.Printf("rank %d gave %q\n", rank, data)
	}
	must(client.Finalize(ctx))
	// Output: rank 0 gave "any bytes\x00\n"
}

// One rank on each node does the work that a node needs only once.
func ExampleClient_NodeMap() {
	ctx := context.Background()
	client, err := pmi.Init(ctx)
	must(err)

	nodes, err := client.NodeMap(ctx)
	must(err)
	if node := nodes.Node(client.Rank()); client.Rank() == nodes.Leader(node) {
		fmt.Println("preparing node", node, "for ranks", nodes.Ranks(node))
	}
	must(client.Barrier(ctx))
	must(client.Finalize(ctx))
	// Output: preparing node 0 for ranks [0]
}

func ExampleSpace_Walk() {
	ctx := context.Background()
	client, err := pmi.Init(ctx)
	must(err)

	space, err := client.CreateSpace(ctx)
	must(err)
	must(space.Put(ctx, "solver", "conjugate gradient"))
	must(space.Put(ctx, "mesh", "wing.msh"))
	must(space.Walk(ctx, func(key, value string) error {
		fmt.Println(key, "=", value)
		return nil
	}))
	must(space.Destroy(ctx))
	must(client.Finalize(ctx))
	// Output:
	// mesh = wing.msh
	// solver = conjugate gradient
}
