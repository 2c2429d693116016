package server

import (
	"cmp"
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
	"github.com/muster/muster/wire"
)

// maxSpawnBytes bounds all blocks of one spawn together.
const maxSpawnBytes = 16 << 20

// A spawnRequest is put together from one block per command, and has one reply, after the last.
type spawnRequest struct {
	msg.Spawn
	blocks  int
	bytes   int
	failure string
}

func (s *Session) spawnV1(block *wire.Message) {
	total, _ := block.Int("totspawns")
	number, _ := block.Int("spawnssofar")
	reply := s.replyV1("spawn_result", "")
	if number < 1 || number > total { // there is no telling whether more blocks follow
		s.spawn = nil
		reply(msg.Answer{Failure: badRequest})
		return
	}
	if number == 1 || s.spawn == nil {
		s.spawn = new(spawnRequest)
	}
	request := s.spawn
	if request.blocks++; request.blocks != number {
		request.failure = "blocks_out_of_order"
	}
	if request.failure == "" {
		request.failure = request.add(block)
	}
	if number < total {
		return
	}
	s.spawn = nil
	if request.failure != "" {
		reply(msg.Answer{Failure: request.failure})
		return
	}
	request.Proc, request.ID = s.proc, s.await(reply)
	s.server.report(request.Spawn)
}

func (r *spawnRequest) add(block *wire.Message) (failure string) {
	const fieldOverhead = 32
	fields := map[string]string{}
	for _, field := range block.Fields {
		if r.bytes += len(field.Key) + len(field.Value) + fieldOverhead; r.bytes > maxSpawnBytes {
			return "spawn_is_larger_than_16_MiB"
		}
		fields[string(field.Key)] = string(field.Value)
	}
	ranks, _ := block.Int("nprocs")
	args, hasArgs := numbered(fields, "argcnt", "arg", 1)
	preput, hasPreput := numberedPairs(fields, "preput")
	info, hasInfo := numberedPairs(fields, "info")
	if ranks < 1 || fields["execname"] == "" || !hasArgs || !hasPreput || !hasInfo {
		return badRequest
	}
	command := msg.Command{Ranks: ranks, Args: append([]string{fields["execname"]}, args...), Info: map[string]string{}}
	for _, pair := range info {
		command.Info[pair.Key] = pair.Value
	}
	r.Commands, r.Preput = append(r.Commands, command), append(r.Preput, preput...)
	return ""
}

// numbered returns the fields prefixN, from first on, of which the field countKey gives the number.
func numbered(fields map[string]string, countKey, prefix string, first int) (values []string, ok bool) {
	count, err := strconv.Atoi(cmp.Or(fields[countKey], "0"))
	if err != nil || count < 0 {
		return nil, false
	}
	for i := range count {
		value, found := fields[prefix+strconv.Itoa(first+i)]
		if !found {
			return nil, false
		}
		values = append(values, value)
	}
	return values, true
}

func numberedPairs(fields map[string]string, kind string) (pairs []kvs.Pair, ok bool) {
	keys, hasKeys := numbered(fields, kind+"_num", kind+"_key_", 0)
	values, hasValues := numbered(fields, kind+"_num", kind+"_val_", 0)
	if !hasKeys || !hasValues {
		return nil, false
	}
	for i, key := range keys {
		pairs = append(pairs, kvs.Pair{Key: key, Value: values[i]})
	}
	return pairs, true
}
