package ioloop_test

import (
	"bytes"
	"fmt"
	"log"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/ioloop"
)

// linePrinter takes one line a call, and leaves an unfinished one for later.
type linePrinter struct{ loop *ioloop.Loop }

func (linePrinter) Received(data []byte) int {
	end := bytes.IndexByte(data, '\n') + 1
	fmt.Print(string(data[:end]))
	return end
}

func (p linePrinter) Closed(err error) {
	fmt.Println(err)
	p.loop.Stop()
}

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	loop, err := ioloop.New()
	check(err)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	check(err)
	_, err = loop.Conn(pair[0], linePrinter{loop})
	check(err)
	peer, err := loop.Conn(pair[1], linePrinter{loop})
	check(err)

	peer.Write([]byte("one\ntw"))
	loop.After(0, func() {
		peer.Write([]byte("o\n"))
		peer.Close()
	})
	check(loop.Run())
	check(loop.Close())
	// Output:
	// one
	// two
	// EOF
}
