package protocol

import (
	"cmp"
	"strconv"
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
		s.barrierV1(request)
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
		s.abort(request)
	case "getbyidx":
		s.getByIndexV1(request)
	case "create_kvs":
		s.ask(msg.Request{Op: msg.OpCreateSpace}, s.replyV1("newkvs", "kvsname"))
	case "destroy_kvs":
		s.destroySpaceV1(request)
	case "publish_name":
		s.askOfName(request, "service", msg.OpPublish, s.replyV1("publish_result", ""))
	case "lookup_name":
		s.askOfName(request, "service", msg.OpLookup, s.replyV1("lookup_result", "port"))
	case "unpublish_name":
		s.askOfName(request, "service", msg.OpUnpublish, s.replyV1("unpublish_result", ""))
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
func (s *Session) replyV1(cmd, field string) reply {
	return func(answer msg.Answer) {
		if answer.Failure == "" && field != "" {
			s.sendValueV1(cmd, field, answer.Value)
		} else {
			s.send(s.resultV1(cmd, answer.Failure))
		}
	}
}

// hasLineFeed is the failure for text that PMI-2 has stored, and PMI-1 cannot carry.
const hasLineFeed = "value_has_a_line_feed"

func (s *Session) sendValueV1(cmd, field, value string) {
	if strings.IndexByte(value, '\n') >= 0 {
		s.send(s.resultV1(cmd, hasLineFeed))
	} else {
		s.send(s.resultV1(cmd, "").Text(field, value))
	}
}

func (s *Session) initackV1() {
	s.send(wire.Line(s.server.buffer, "initack"))
	s.send(wire.Line(s.server.buffer, "set").Int("size", s.group.Size))
	s.send(wire.Line(s.server.buffer, "set").Int("rank", s.proc.Rank))
	s.send(wire.Line(s.server.buffer, "set").Int("debug", 0))
}

func (s *Session) initV1(request *wire.Message) {
	switch version, _ := request.Int("pmi_version"); version {
	case 1:
		accept := func(msg.Answer) { s.send(initResponse(s.resultV1("response_to_init", ""), 1, 2)) }
		again := s.inited
		s.init()
		if again {
			s.ask(msg.Request{Op: msg.OpReinit}, accept)
		} else {
			accept(msg.Answer{})
		}
	case 2: // the rank counts as inited from fullinit on
		s.AllowFrames()
		s.send(AcceptV2(s.server.buffer))
	default:
		s.send(initResponse(s.resultV1("response_to_init", "unsupported_version"), 1, 2))
	}
}

// AcceptV2 builds the reply to the init line of PMI-2, which on a port comes before the rank is known.
func AcceptV2(dst []byte) wire.Builder {
	return initResponse(wire.Line(dst, "response_to_init").Int("rc", 0), 2, 0)
}

func initResponse(reply wire.Builder, version, subversion int) wire.Builder {
	return reply.Int("pmi_version", version).Int("pmi_subversion", subversion).Int("muster", 1)
}

func (s *Session) barrierV1(request *wire.Message) {
	name, tag, wantsSnapshot := "", 0, s.wantsSnapshot(request)
	reply := func(answer msg.Answer) {
		s.sendFenceReply(s.resultV1("barrier_out", answer.Failure).Int("tag", tag), wantsSnapshot)
	}
	if group, given := request.Get("group"); given {
		name = string(group)
		who, tagText, hasTag := strings.Cut(name, ":")
		var err error
		tag, err = strconv.Atoi(tagText)
		if who == "" || (hasTag && err != nil) {
			reply(msg.Answer{Failure: badRequest})
			return
		}
	}
	s.enterBarrier(name, reply)
}

func (s *Session) getV1(request *wire.Message) {
	space, hasSpace := request.Get("kvsname")
	key, hasKey := request.Get("key")
	switch {
	case !hasSpace || !hasKey:
		s.send(s.resultV1("get_result", badRequest))
	case string(space) != s.group.Space:
		s.ask(msg.Request{Op: msg.OpGet, Space: string(space), Pair: kvs.Pair{Key: string(key)}}, s.replyV1("get_result", "value"))
	case s.group.comesLater(key):
		s.getLater(string(key), s.replyV1("get_result", "value"))
	default:
		if value, found := s.group.get(key); found {
			s.sendValueV1("get_result", "value", value)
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
		if strings.Contains(answer.Key+answer.Value, "\n") {
			answer.Failure = hasLineFeed
		}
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
