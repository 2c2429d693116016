package slurm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
)

// CallbackArgument after [launch.AgentFlag] says that the agent gets its link from [CallBack].
const CallbackArgument = "callback"

// headStart is how long one address is tried before the next joins in.
const headStart = 100 * time.Millisecond

// calling is the first message of an agent that calls its job back. The answer is [tcplink.Welcome] or [tcplink.Refused].
type calling struct {
	Node string // Slurm's name for its host
}

// An invitation is what srun copies to the stdin of every agent. That stream ends when no more calls are taken.
type invitation struct {
	Secret      string
	Addresses   []string
	HostTimeout time.Duration
	Shipped     string // the folder of a copy of Muster that was sent for this one run
}

// CallBack returns the link of an agent that srun has started. It has already told the job of any error.
func CallBack() (*link.Link, error) {
	node := os.Getenv("SLURMD_NODENAME")
	l, err := callBack(node)
	if err != nil {
		fmt.Println(agentMark, node, console.Printable(err.Error()))
	}
	return l, err
}

func callBack(node string) (*link.Link, error) {
	var invited invitation
	if err := json.NewDecoder(os.Stdin).Decode(&invited); err != nil {
		return nil, fmt.Errorf("srun did not pass its stdin to the agent: %w", err)
	}
	if self, err := os.Executable(); err == nil && invited.Shipped != "" {
		// It runs on without a name, and so nothing is left however it ends.
		_ = os.Remove(filepath.Join(invited.Shipped, filepath.Base(self)))
		_ = os.Remove(invited.Shipped) // where nodes share the folder, the last one does
	}
	// It gives up before the job does, since only this side knows why.
	ctx, cancel := context.WithTimeout(context.Background(), invited.HostTimeout*3/4)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	job, err := invited.dialAny(ctx)
	if err != nil {
		return nil, err
	}
	err = job.Write(calling{Node: node})
	if err == nil {
		_, err = tcplink.Await[tcplink.Welcome](job.Link)
	}
	if err != nil {
		_ = job.Socket.Close() // nothing of ours is on its way
		return nil, tcplink.Cause(err)
	}
	return job.Link, nil
}

// dialAny returns the first connection that opens. An address that leads to some other host fails the handshake.
func (i invitation) dialAny(ctx context.Context) (tcplink.Connection, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opened, failed, taken := make(chan tcplink.Connection), make(chan error, len(i.Addresses)), make(chan struct{})
	defer close(taken)
	for place, address := range i.Addresses {
		go func() {
			select {
			case <-ctx.Done():
			case <-time.After(time.Duration(place) * headStart):
			}
			dialer := tcplink.Dialer{Address: address, Secret: trust.SecretOf(i.Secret), Service: tcplink.Callback, HostTimeout: i.HostTimeout}
			c, err := dialer.Dial(ctx)
			if err != nil {
				failed <- err
				return
			}
			select {
			case opened <- c:
			case <-taken:
				_ = c.Socket.Close() // the job drops a call that gives no name
			}
		}()
	}
	var causes []string
	for range i.Addresses {
		select {
		case c := <-opened:
			return c, nil
		case err := <-failed:
			causes = append(causes, err.Error())
		}
	}
	const worthReading = 3
	return tcplink.Connection{}, errors.New("its agent could not call back (-iface chooses the network): " +
		strings.Join(causes[:min(len(causes), worthReading)], "; "))
}
