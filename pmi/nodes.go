package pmi

import (
	"context"
	"errors"
	"os"

	"github.com/muster/muster/pmi/nodemap"
)

// NodeMap returns which ranks of the group share a node.
//
// Muster and Hydra know the answer. Under a server that does not, the ranks compare their host names, which makes the
// first call a collective. A program for any server therefore makes that call on every rank, at the same point.
func (c *Client) NodeMap(ctx context.Context) (nodemap.Map, error) {
	var known *nodemap.Map
	err := c.runCall(ctx, func(ctx context.Context) (err error) {
		known, err = c.rememberMap(ctx, c.fetchMap)
		return err
	})
	if errors.Is(err, ErrNotFound) {
		known, err = collective(ctx, c, func(ctx context.Context) (*nodemap.Map, error) {
			return c.rememberMap(ctx, c.compareHosts)
		})
	}
	if err != nil {
		return nodemap.Map{}, wrap(err, "find the nodes")
	}
	return *known, nil
}

// rememberMap calls find unless the map is known already.
func (c *Client) rememberMap(ctx context.Context, find func(context.Context) (nodemap.Map, error)) (*nodemap.Map, error) {
	if known := c.nodeMap.Load(); known != nil {
		return known, nil
	}
	m, err := find(ctx)
	if err != nil {
		return nil, err
	}
	c.nodeMap.Store(&m)
	return &m, nil
}

func (c *Client) fetchMap(ctx context.Context) (nodemap.Map, error) {
	if c.position.size == 1 {
		return nodemap.New([]int{0}), nil
	}
	key := "PMI_process_mapping"
	if c.dialect.muster {
		key = "PMI_muster_mapping" // Muster serves this key even when the other is too long for MPI libraries.
	}
	text, err := c.get(ctx, c.kvsname, key)
	if err != nil {
		return nodemap.Map{}, err
	}
	if text == "" { // That is how Flux says that it has no map.
		return nodemap.Map{}, ErrNotFound
	}
	return nodemap.Parse(text, c.position.size)
}

func (c *Client) compareHosts(ctx context.Context) (nodemap.Map, error) {
	host, err := os.Hostname()
	if err != nil {
		return nodemap.Map{}, err
	}
	hosts, err := c.gatherer.gather(ctx, []byte(host))
	if err != nil {
		return nodemap.Map{}, err
	}
	labels, labelOfHost := make([]int, len(hosts)), map[string]int{}
	for rank, host := range hosts {
		if _, seen := labelOfHost[string(host)]; !seen {
			labelOfHost[string(host)] = rank
		}
		labels[rank] = labelOfHost[string(host)]
	}
	return nodemap.New(labels), nil
}
