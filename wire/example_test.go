package wire_test

import (
	"fmt"
	"log"

	"github.com/muster/muster/wire"
)

// A server decodes the requests that have arrived whole, keeps the rest, and gathers its replies in one buffer.
func Example() {
	received := []byte("cmd=put kvsname=job key=greeting value=hello, world\ncmd=barr")
	var decoder wire.Decoder
	var replies []byte
	for {
		request, length, err := decoder.Decode(received)
		if err != nil {
			log.Fatal(err)
		}
		if request == nil {
			break
		}
		value, _ := request.Get("value")
		fmt.Printf("%s of %q\n", request.Cmd, value)
		replies = wire.Line(replies, "put_result").Int("rc", 0).End()
		received = received[length:]
	}
	fmt.Printf("send %q, keep %q\n", replies, received)
	// Output:
	// put of "hello, world"
	// send "cmd=put_result rc=0\n", keep "cmd=barr"
}

func ExampleBlock() {
	fmt.Printf("%s", wire.Block(nil, "spawn").Int("nprocs", 2).Text("execname", "./my app").End())
	// Output:
	// mcmd=spawn
	// nprocs=2
	// execname=./my app
	// endcmd
}
