package comm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"

	"github.com/muster/muster/comm/internal/protocol"
	"github.com/muster/muster/comm/internal/transport"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/pmi"
)

// budget returns how much of one rank's messages may lie unreceived at another. The package's comment states it.
func budget(size int) int64 { return min(max((256<<20)/int64(size), 256<<10), 64<<20) }

// Init joins the job, and returns when every rank has. It finds the job by PMI, and a program that was started alone is rank 0 of 1.
// ctx governs only this call.
//
// Call [World.Close] before exiting, or the exit counts as a death. The World has the process's one client of package pmi until then.
func Init(ctx context.Context) (*World, error) {
	client, err := pmi.Init(ctx)
	if err != nil {
		return nil, fmt.Errorf("comm: %w", err)
	}
	w := &World{rank: client.Rank(), size: client.Size(), client: client, collective: collective{turn: make(chan struct{}, 1)}}
	w.pump, err = newPump(w.size)
	if err == nil {
		go w.pump.run()
		err = w.join(ctx)
		if err != nil {
			w.release()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("comm: init: %w", err)
	}
	return w, nil
}

func (w *World) join(ctx context.Context) error {
	nodes, err := w.client.NodeMap(ctx)
	if err != nil {
		return err
	}
	place := transport.Config{
		Identity: transport.Identity{Rank: w.rank}, Size: w.size, Poller: w.pump.poller,
		Node: nodes.Node(w.rank), LocalRanks: nodes.LocalSize(w.rank), IsSpread: nodes.Nodes() > 1,
		Interface: cmp.Or(os.Getenv("MUSTER_IFACE"), os.Getenv("MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE")), // Hydra's -iface sets the second.
	}
	c := &connector{pump: w.pump, rank: w.rank, peers: map[int]*connection{}}
	config := protocol.Config{Rank: w.rank, Size: w.size, Budget: budget(w.size), Longest: math.MaxInt}
	c.find, c.fail = w.findByPMI, func(cause string) { w.pump.engine.Shut(errors.New("this rank " + cause)) }
	if variable := os.Getenv(journal.Variable); variable != "" {
		config.CopyLimit, err = copyLimit()
		if err != nil {
			return err
		}
		w.recovery, err = joinJob(ctx, w, variable, &place)
		if err != nil {
			return err
		}
		c.find, c.fail = w.recovery.find, w.recovery.Fail
	}
	c.endpoint, err = transport.Listen(place)
	if err != nil {
		return err
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	config.Host = host{c, w.recovery}
	w.pump.do(func() { w.connector, w.pump.lost, w.pump.engine = c, c.lost, protocol.New(config) })

	if w.recovery != nil {
		err = w.recovery.begin(ctx)
	} else {
		err = w.announceByPMI(ctx)
	}
	if err == nil {
		c.serve()
	}
	return err
}

// host is the [protocol.Host]. The engine uses the recovery only if there is one.
type host struct {
	*connector
	*recovery
}

func addressKey(rank int) string { return "comm-" + strconv.Itoa(rank) }

// announceByPMI also links each rank to the next. So some link shows any death, and the news can reach every rank.
func (w *World) announceByPMI(ctx context.Context) error {
	if err := w.client.Put(ctx, addressKey(w.rank), w.connector.endpoint.Address().String()); err != nil {
		return err
	}
	if err := w.client.Barrier(ctx); err != nil {
		return err
	}
	w.pump.do(func() {
		close(w.pump.released)
		if w.size > 1 {
			w.pump.engine.Meet((w.rank + 1) % w.size)
		}
	})
	return nil
}

// findByPMI is the [directory] of ranks that never start again.
func (w *World) findByPMI(ctx context.Context, peer int) (transport.Identity, transport.Address, error) {
	text, err := w.client.Get(ctx, addressKey(peer))
	if errors.Is(err, pmi.ErrNotFound) {
		err = errors.New("it has not called Init")
	}
	if err != nil {
		return transport.Identity{}, transport.Address{}, err
	}
	address, err := transport.ParseAddress(text)
	return transport.Identity{Rank: peer}, address, err
}
