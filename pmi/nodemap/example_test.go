package nodemap_test

import (
	"fmt"
	"log"

	"github.com/muster/muster/pmi/nodemap"
)

func Example() {
	// Two nodes take one rank each, again and again.
	m, err := nodemap.Parse("(vector,(0,2,1))", 5)
	if err != nil {
		log.Fatal(err)
	}
	for node := range m.Nodes() {
		fmt.Println("node", node, "has ranks", m.Ranks(node), "led by", m.Leader(node))
	}
	fmt.Println("rank 3 is local rank", m.LocalRank(3), "of", m.LocalSize(3))
	fmt.Println(m)
	// Output:
	// node 0 has ranks [0 2 4] led by 0
	// node 1 has ranks [1 3] led by 1
	// rank 3 is local rank 1 of 2
	// (vector,(0,2,1),(0,2,1),(0,1,1))
}
