package slurm

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/launch/callback"
	"github.com/muster/muster/internal/link"
)

// CallbackArgument after [launch.AgentFlag] says that the agent gets its link from [CallBack].
const CallbackArgument = "callback"

// An invitation is what srun copies to the stdin of every agent. That stream ends when no more calls are taken.
type invitation struct {
	callback.Invitation
	Shipped string // the folder of a copy of Muster that was sent for this one run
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
	l, err := invited.Call(ctx, node)
	if err != nil {
		return nil, fmt.Errorf("its agent could not call back (-iface chooses the network): %w", err)
	}
	return l, nil
}
