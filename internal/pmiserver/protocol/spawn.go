package protocol

import (
	"cmp"
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
	"github.com/muster/muster/wire"
)

// maxSpawnBytes bounds all blocks of one spawn together.
const maxSpawnBytes = 16 << 20

// A spawnRequest of PMI-1 is put together from one block per command, and has one reply, after the last.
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
	request.blocks++
	if request.blocks != number {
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
	s.askToSpawn(request.Spawn, reply)
}

func (r *spawnRequest) add(block *wire.Message) (failure string) {
	const fieldOverhead = 32
	fields := map[string]string{}
	for _, field := range block.Fields {
		r.bytes += len(field.Key) + len(field.Value) + fieldOverhead
		if r.bytes > maxSpawnBytes {
			return "spawn_is_larger_than_16_MiB"
		}
		fields[string(field.Key)] = string(field.Value)
	}
	ranks, _ := block.Int("nprocs")
	args, hasArgs := numbered(fields, "argcnt", "arg", 1)
	preput, hasPreput := numberedPairs(fields, "preput_num", "preput_key_", "preput_val_")
	info, hasInfo := numberedPairs(fields, "info_num", "info_key_", "info_val_")
	command, ok := newCommand(ranks, fields["execname"], args, info)
	if !ok || !hasArgs || !hasPreput || !hasInfo {
		return badRequest
	}
	r.Commands, r.Preput = append(r.Commands, command), append(r.Preput, preput...)
	return ""
}

func (s *Session) spawnV2(request *wire.Message, reply reply) {
	// The fields of each command follow its subcmd, under the same names as those of the others.
	sections := []map[string]string{{}}
	for _, field := range request.Fields {
		if string(field.Key) == "subcmd" {
			sections = append(sections, map[string]string{})
		}
		sections[len(sections)-1][string(field.Key)] = string(field.Value)
	}
	preput, valid := numberedPairs(sections[0], "preputcount", "ppkey", "ppval")
	spawn := msg.Spawn{Preput: preput}
	for _, fields := range sections[1:] {
		ranks, _ := strconv.Atoi(fields["maxprocs"])
		args, hasArgs := numbered(fields, "argc", "argv", 0)
		info, hasInfo := numberedPairs(fields, "infokeycount", "infokey", "infoval")
		command, ok := newCommand(ranks, fields["subcmd"], args, info)
		spawn.Commands = append(spawn.Commands, command)
		valid = valid && ok && hasArgs && hasInfo
	}
	if count, _ := request.Int("ncmds"); !valid || count == 0 || count != len(spawn.Commands) {
		reply(msg.Answer{Failure: badRequest})
		return
	}
	s.askToSpawn(spawn, reply)
}

func newCommand(ranks int, program string, args []string, info []kvs.Pair) (command msg.Command, ok bool) {
	command = msg.Command{Ranks: ranks, Args: append([]string{program}, args...), Info: map[string]string{}}
	for _, pair := range info {
		command.Info[pair.Key] = pair.Value
	}
	return command, ranks > 0 && program != ""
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

func numberedPairs(fields map[string]string, countKey, keyPrefix, valuePrefix string) (pairs []kvs.Pair, ok bool) {
	keys, hasKeys := numbered(fields, countKey, keyPrefix, 0)
	values, hasValues := numbered(fields, countKey, valuePrefix, 0)
	if !hasKeys || !hasValues {
		return nil, false
	}
	for i, key := range keys {
		pairs = append(pairs, kvs.Pair{Key: key, Value: values[i]})
	}
	return pairs, true
}
