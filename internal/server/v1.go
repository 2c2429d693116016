package server

import (
	"cmp"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
	"github.com/muster/muster/wire"
)

// Clients size their buffers by these, so they are the customary values and not the real limits.
const (
	advertisedSpaceName = 256
	advertisedKey       = 64
	advertisedValue     = 1024
)

const badRequest = "missing_or_invalid_field"

func (s *Session) serveV1(request *wire.Message) {
	switch string(request.Cmd) {
	case "get":
		s.getV1(request)
	case "put":
		s.putV1(request)
	case "barrier_in":
		s.enterBarrier()
	case "initack":
		s.initackV1()
	case "init":
		s.initV1(request)
	case "get_maxes":
		s.send(s.resultV1("maxes", "").
			Int("kvsname_max", advertisedSpaceName).Int("keylen_max", advertisedKey).Int("vallen_max", advertisedValue))
	case "get_appnum":
		s.send(s.resultV1("appnum", "").Int("appnum", s.group.appnums[s.proc.Rank]))
	case "get_my_kvsname":
		s.send(s.resultV1("my_kvsname", "").Text("kvsname", s.group.Space))
	case "get_universe_size":
		s.send(s.resultV1("universe_size", "").Int("size", cmp.Or(s.group.Universe, -1)))
	case "finalize":
		s.finalize()
		s.send(s.resultV1("finalize_ack", ""))
	case "abort":
		s.abortV1(request)
	case "getbyidx":
		s.getByIndexV1(request)
	case "create_kvs":
		s.ask(msg.Request{Op: msg.OpCreateSpace}, s.replyV1("newkvs", "kvsname"))
	case "destroy_kvs":
		s.destroySpaceV1(request)
	case "publish_name":
		s.nameV1(request, msg.OpPublish, s.replyV1("publish_result", ""))
	case "lookup_name":
		s.nameV1(request, msg.OpLookup, s.replyV1("lookup_result", "port"))
	case "unpublish_name":
		s.nameV1(request, msg.OpUnpublish, s.replyV1("unpublish_result", ""))
	case "spawn":
		s.spawnV1(request)
	default:
		s.send(s.resultV1("error", "unknown_command"))
	}
}

// resultV1 begins a reply. The rc comes first, so that free text can come last.
func (s *Session) resultV1(cmd, failure string) wire.Builder {
	reply := wire.Line(s.server.buffer, cmd)
	if failure == "" {
		return reply.Int("rc", 0)
	}
	rc := -1
	if strings.HasSuffix(cmd, "publish_result") || cmd == "lookup_result" || cmd == "spawn_result" {
		rc = 1 // as Hydra has it
	}
	return reply.Int("rc", rc).Text("msg", oneWord(failure))
}

// oneWord makes text fit for a field that MPICH's parser has to get past.
func oneWord(text string) string {
	const longest = 500
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' || strings.ContainsRune(`\=;`, r) {
			return '_'
		}
		return r
	}, text[:min(len(text), longest)])
}

// replyV1 returns what sends the job's answer as cmd, with its value in the named field, if any.
func (s *Session) replyV1(cmd, field string) func(msg.Answer) {
	return func(answer msg.Answer) {
		reply := s.resultV1(cmd, answer.Failure)
		if answer.Failure == "" && field != "" {
			reply = reply.Text(field, answer.Value)
		}
		s.send(reply)
	}
}

func (s *Session) initackV1() {
	s.send(wire.Line(s.server.buffer, "initack"))
	s.send(wire.Line(s.server.buffer, "set").Int("size", s.group.Size))
	s.send(wire.Line(s.server.buffer, "set").Int("rank", s.proc.Rank))
	s.send(wire.Line(s.server.buffer, "set").Int("debug", 0))
}

func (s *Session) initV1(request *wire.Message) {
	failure := "unsupported_version"
	if version, _ := request.Int("pmi_version"); version == 1 {
		failure = ""
		s.init()
	}
	s.send(s.resultV1("response_to_init", failure).Int("pmi_version", 1).Int("pmi_subversion", 1).Int("muster", 1))
}

func (s *Session) abortV1(request *wire.Message) {
	code, given := request.Int("exitcode")
	if !given {
		code = 1
	}
	text, _ := request.Get("message")
	s.endWith(msg.Aborted{Proc: s.proc, Code: code, Text: string(text)})
}

func (s *Session) getV1(request *wire.Message) {
	space, hasSpace := request.Get("kvsname")
	key, hasKey := request.Get("key")
	switch {
	case !hasSpace || !hasKey:
		s.send(s.resultV1("get_result", badRequest))
	case string(space) != s.group.Space:
		s.ask(msg.Request{Op: msg.OpGet, Space: string(space), Pair: kvs.Pair{Key: string(key)}}, s.replyV1("get_result", "value"))
	default:
		if value, found := s.group.get(key); found {
			s.send(s.resultV1("get_result", "").Text("value", value))
		} else {
			s.send(s.resultV1("get_result", msg.NoKey))
		}
	}
}

func (s *Session) putV1(request *wire.Message) {
	space, hasSpace := request.Get("kvsname")
	key, hasKey := request.Get("key") // MPICH 4 puts an empty one after a singleton's start
	value, hasValue := request.Get("value")
	switch {
	case !hasSpace || !hasKey || !hasValue:
		s.send(s.resultV1("put_result", badRequest))
	case string(space) != s.group.Space:
		pair := kvs.Pair{Key: string(key), Value: string(value)}
		s.ask(msg.Request{Op: msg.OpPut, Space: string(space), Pair: pair}, s.replyV1("put_result", ""))
	default:
		s.send(s.resultV1("put_result", msg.PutFailure(s.group.space.Put(key, value))))
	}
}

func (s *Session) getByIndexV1(request *wire.Message) {
	space, hasSpace := request.Get("kvsname")
	index, hasIndex := request.Int("idx")
	name := string(space)
	reply := func(answer msg.Answer) {
		result := wire.Line(s.server.buffer, "getbyidx_results")
		switch answer.Failure {
		case "":
			s.send(result.Int("rc", 0).Int("nextidx", index+1).Text("key", answer.Key).Text("val", answer.Value))
		case msg.NoSpace:
			s.send(result.Int("rc", -1).Text("reason", "kvs_"+oneWord(name)+"_not_found"))
		default:
			s.send(result.Int("rc", -1).Text("reason", answer.Failure))
		}
	}
	switch {
	case !hasSpace || !hasIndex || index < 0:
		reply(msg.Answer{Failure: badRequest})
	case name != s.group.Space:
		s.ask(msg.Request{Op: msg.OpGetByIndex, Space: name, Position: index}, reply)
	default:
		if pair, found := s.group.space.At(index); found {
			reply(msg.Answer{Pair: pair})
		} else {
			reply(msg.Answer{Failure: msg.NoMoreKeys})
		}
	}
}

func (s *Session) destroySpaceV1(request *wire.Message) {
	reply := s.replyV1("kvs_destroyed", "")
	if space, given := request.Get("kvsname"); given {
		s.ask(msg.Request{Op: msg.OpDestroySpace, Space: string(space)}, reply)
	} else {
		reply(msg.Answer{Failure: badRequest})
	}
}

func (s *Session) nameV1(request *wire.Message, op msg.Op, reply func(msg.Answer)) {
	service, _ := request.Get("service")
	port, _ := request.Get("port")
	if len(service) == 0 || (op == msg.OpPublish && len(port) == 0) {
		reply(msg.Answer{Failure: badRequest})
		return
	}
	s.ask(msg.Request{Op: op, Pair: kvs.Pair{Key: string(service), Value: string(port)}}, reply)
}
