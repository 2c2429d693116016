package kvs_test

import (
	"fmt"
	"log"

	"github.com/muster/muster/kvs"
)

func Example() {
	space, err := kvs.NewStore(1 << 20).Create("job")
	if err != nil {
		log.Fatal(err)
	}
	put := func(key, value string) {
		if err := space.Put([]byte(key), []byte(value)); err != nil {
			log.Fatal(err)
		}
	}
	put("b", "1")
	fence := space.Version()
	put("a", "2")

	fmt.Println(space.Get([]byte("b")))
	fmt.Println(space.At(0))
	fmt.Println(space.Since(fence))
	// Output:
	// 1 true
	// {a 2} true
	// [{a 2}]
}
