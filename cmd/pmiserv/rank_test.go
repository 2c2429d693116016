package main

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/pmi"
)

// playRank is the program `rank STEP...`. It inits, takes the steps, and finalizes.
//
//	hello                 pass a value round the ring, and print the rank, the size and the ranks on its node
//	barrier, spawn
//	publish=S, lookup=S, unpublish=S    print the port or the error; so does spawn
//	say=TEXT, await=FILE, hang, exit=N, abort=N
//	share=LINK            make a file of shared memory as MPICH 5 does, and a link to it
//	catch                 print "ready", and then the name of the next SIGUSR1 or SIGTERM
func playRank(steps []string) error {
	ctx := context.Background()
	client, err := pmi.Init(ctx)
	for i := 0; i < len(steps) && err == nil; i++ {
		err = takeStep(ctx, client, steps[i])
	}
	if err != nil {
		return err
	}
	return client.Finalize(ctx)
}

func takeStep(ctx context.Context, client *pmi.Client, step string) error {
	verb, text, _ := strings.Cut(step, "=")
	number, _ := strconv.Atoi(text) // for the steps that take one
	switch verb {
	case "hello":
		return hello(ctx, client)
	case "barrier":
		return client.Barrier(ctx)
	case "spawn":
		fmt.Println(step, client.Spawn(ctx, []pmi.Program{{Name: "true", Count: 1}}, nil))
	case "publish":
		fmt.Println(step, client.Publish(ctx, text, "port-of-"+text))
	case "unpublish":
		fmt.Println(step, client.Unpublish(ctx, text))
	case "lookup":
		port, err := client.Lookup(ctx, text)
		fmt.Println(step, port, err)
	case "say":
		fmt.Println(text)
	case "await":
		return testenv.Eventually(func() error { return syscall.Access(text, 0) })
	case "share":
		hash := fnv.New32a()
		hash.Write([]byte(client.GroupSpace().Name()))
		name := fmt.Sprintf("/dev/shm/mpich_shm_%x_0", hash.Sum32())
		return errors.Join(os.WriteFile(name, nil, 0o600), os.Symlink(name, text))
	case "hang":
		time.Sleep(10 * testenv.Patience)
	case "exit":
		os.Exit(number)
	case "abort":
		client.Abort(number, "on purpose")
	case "catch":
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGUSR1, syscall.SIGTERM)
		fmt.Println("ready")
		fmt.Println(<-signals)
	default:
		return fmt.Errorf("unknown step %q", step)
	}
	return nil
}

func hello(ctx context.Context, client *pmi.Client) error {
	own := strconv.Itoa(client.Rank()) + os.Getenv("TAG")
	all, err := client.Allgather(ctx, []byte(own))
	if err != nil {
		return err
	}
	nodes, err := client.NodeMap(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%s of %d after %s, %d here\n", own, client.Size(), all[(client.Rank()+len(all)-1)%len(all)], nodes.LocalSize(client.Rank()))
	return nil
}
