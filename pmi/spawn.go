package pmi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/wire"
)

// A Program is one part of a group to spawn.
type Program struct {
	// Name is the executable. One without a slash is looked for on the job's PATH.
	Name string
	// Args are its arguments, without the name.
	Args []string
	// Count is how many ranks run it, at least 1.
	Count int
	// Info holds hints, and a server ignores those that it does not know. The usual ones are "wdir", the working
	// directory; "path", the directory that holds Name; and "host", the host to run on.
	Info map[string]string
}

// Spawn starts a new group in the job, whose ranks are numbered through the programs in order. The group has its own
// space and barriers. Its space starts with the pairs of preput, which is how a parent says where it can be reached.
//
// One rank calls Spawn, and it returns without waiting for the new ranks to init. If a program cannot be started,
// Muster returns an error, while Hydra ends the job. A process that runs alone cannot spawn.
func (c *Client) Spawn(ctx context.Context, programs []Program, preput map[string]string) error {
	request, err := c.dialect.spawnRequest(programs, preput)
	if err == nil {
		_, err = c.callServer(ctx, request, "spawn_result")
	}
	return wrap(err, "spawn")
}

// spawnRequest writes one block for each program. Each repeats the preput pairs, or Intel's Hydra crashes.
func (d dialect) spawnRequest(programs []Program, preput map[string]string) ([]byte, error) {
	if err := d.checkSpawn(programs, preput); err != nil {
		return nil, err
	}
	var request []byte
	for i, p := range programs {
		b := wire.Block(request, "spawn").Int("nprocs", p.Count).Text("execname", p.Name).
			Int("totspawns", len(programs)).Int("spawnssofar", i+1).Int("argcnt", len(p.Args))
		for j, arg := range p.Args {
			b = b.Text("arg"+strconv.Itoa(j+1), arg)
		}
		b = withPairs(b, "preput", preput)
		request = withPairs(b, "info", p.Info).End()
	}
	if len(request) > d.maxSpawn {
		return nil, fmt.Errorf("the request has %d bytes, and this server's limit is %d", len(request), d.maxSpawn)
	}
	if lines := bytes.Count(request, []byte("\n")); lines > d.maxSpawnEntries {
		return nil, fmt.Errorf("the request has %d lines, and this server's limit is %d", lines, d.maxSpawnEntries)
	}
	return request, nil
}

func withPairs(b wire.Builder, kind string, pairs map[string]string) wire.Builder {
	b = b.Int(kind+"_num", len(pairs))
	for i, key := range slices.Sorted(maps.Keys(pairs)) {
		b = b.Text(fmt.Sprintf("%s_key_%d", kind, i), key).Text(fmt.Sprintf("%s_val_%d", kind, i), pairs[key])
	}
	return b
}

func (d dialect) checkSpawn(programs []Program, preput map[string]string) error {
	if len(programs) == 0 {
		return errors.New("there is no program")
	}
	for _, p := range programs {
		if err := d.checkProgram(p); err != nil {
			return fmt.Errorf("program %.80q: %w", p.Name, err)
		}
	}
	for key, value := range preput {
		if err := cmp.Or(d.checkPair(key, value), d.checkSpawnText("key", key), d.checkSpawnText("value", value)); err != nil {
			return fmt.Errorf("preput %.80q: %w", key, err)
		}
	}
	return nil
}

func (d dialect) checkProgram(p Program) error {
	if p.Name == "" {
		return errors.New("the name is empty")
	}
	if p.Count < 1 {
		return fmt.Errorf("the count is %d, and must be at least 1", p.Count)
	}
	err := d.checkSpawnText("name", p.Name)
	for _, arg := range p.Args {
		err = cmp.Or(err, d.checkSpawnText("argument", arg))
	}
	for key, value := range p.Info {
		err = cmp.Or(err, d.checkKey(key), d.checkSpawnText("info key", key), d.checkSpawnText("info value", value))
	}
	return err
}
