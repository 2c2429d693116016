package protocol

import (
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
	"github.com/muster/muster/wire"
)

// maxEchoed is the longest command or thrid that a reply repeats.
const maxEchoed = 256

// A callV2 is what the reply to a PMI-2 request needs of it.
type callV2 struct {
	*Session
	response string // the reply's command
	thrid    string
	hasThrid bool
}

func (s *Session) serveV2(request *wire.Message) {
	thrid, hasThrid := request.Get("thrid")
	c := callV2{Session: s, thrid: string(thrid), hasThrid: hasThrid && len(thrid) <= maxEchoed}
	key, hasKey := request.Get("key")
	value, hasValue := request.Get("value")
	c.response = responseTo(request.Cmd)
	switch {
	case c.hasThrid != hasThrid:
		c.finish(badRequest)
	case c.response == "kvs-put-response" && hasKey && hasValue:
		c.finish(msg.PutFailure(s.group.space.Put(key, value)))
	case c.response == "kvs-get-response" && hasKey:
		c.get(request, key)
	case c.response == "info-getjobattr-response" && s.group.comesLater(key):
		s.getLater(string(key), c.foundOrFailed)
	case c.response == "info-getjobattr-response" && hasKey:
		c.found(s.group.attribute(string(key)))
	case c.response == "info-putnodeattr-response" && hasKey && hasValue:
		s.ask(msg.Request{Op: msg.OpPutAttribute, Pair: kvs.Pair{Key: string(key), Value: string(value)}}, c.reply())
	case c.response == "info-getnodeattr-response" && hasKey:
		op := msg.OpGetAttribute
		if wait, _ := request.Get("wait"); string(wait) == "TRUE" {
			op = msg.OpAwaitAttribute
		}
		s.ask(msg.Request{Op: op, Pair: kvs.Pair{Key: string(key)}, Tagged: s.servingTagged}, c.foundOrFailed)
	default:
		c.serveKeyless(request)
	}
}

// responseTo allocates nothing for the two requests that come in numbers.
func responseTo(cmd []byte) string {
	switch string(cmd) {
	case "kvs-put":
		return "kvs-put-response"
	case "kvs-get":
		return "kvs-get-response"
	}
	return string(cmd[:min(len(cmd), maxEchoed)]) + "-response"
}

func (c callV2) serveKeyless(request *wire.Message) {
	switch string(request.Cmd) {
	case "fullinit":
		c.fullinit()
	case "job-getid":
		c.send(c.result("").Text("jobid", c.group.Space))
	case "kvs-fence":
		wantsSnapshot := c.wantsSnapshot(request)
		c.enterBarrier("", func(answer msg.Answer) { c.sendFenceReply(c.result(answer.Failure), wantsSnapshot) })
	case "name-publish":
		c.askOfName(request, "name", msg.OpPublish, c.reply())
	case "name-lookup": // MPICH reads the port, and Slurm the value
		c.askOfName(request, "name", msg.OpLookup, c.reply("value", "port"))
	case "name-unpublish":
		c.askOfName(request, "name", msg.OpUnpublish, c.reply())
	case "spawn":
		c.spawnV2(request, c.reply("jobid"))
	case "finalize":
		c.finalize()
		c.finish("")
	case "abort":
		c.abort(request)
	case "kvs-put", "kvs-get", "info-getjobattr", "info-putnodeattr", "info-getnodeattr":
		c.finish(badRequest)
	default:
		c.finish("unknown_command")
	}
}

// result begins a reply.
func (c callV2) result(failure string) wire.Builder {
	reply := wire.Frame(c.server.buffer, c.response)
	if c.hasThrid {
		reply = reply.Text("thrid", c.thrid)
	}
	if failure != "" {
		return reply.Int("rc", 1).Text("errmsg", oneWord(failure))
	}
	return reply.Int("rc", 0)
}

func (c callV2) finish(failure string) { c.send(c.result(failure)) }

// reply returns what sends the job's answer, with its value in each of the named fields.
func (c callV2) reply(fields ...string) reply {
	return func(answer msg.Answer) {
		result := c.result(answer.Failure)
		for _, field := range fields {
			if answer.Failure != "" {
				break
			} else if field == "value" {
				result = result.Text("found", "TRUE")
			}
			result = result.Text(field, answer.Value)
		}
		c.send(result)
	}
}

// found makes a miss no error, which Slurm's client would pass on to its caller.
func (c callV2) found(value string, found bool) {
	if found {
		c.send(c.result("").Text("found", "TRUE").Text("value", value))
	} else {
		c.send(c.result("").Text("found", "FALSE"))
	}
}

func (c callV2) foundOrFailed(answer msg.Answer) {
	if answer.Failure == "" || answer.Failure == msg.NoKey {
		c.found(answer.Value, answer.Failure == "")
	} else {
		c.finish(answer.Failure)
	}
}

func (c callV2) get(request *wire.Message, key []byte) {
	if space, _ := request.Get("jobid"); len(space) > 0 && string(space) != c.group.Space {
		c.ask(msg.Request{Op: msg.OpGet, Space: string(space), Pair: kvs.Pair{Key: string(key)}}, c.foundOrFailed)
	} else if c.group.comesLater(key) {
		c.getLater(string(key), c.foundOrFailed)
	} else {
		c.found(c.group.get(key))
	}
}

func (c callV2) fullinit() {
	c.init()
	g := c.group
	reply := c.result("").Int("pmi-version", 2).Int("pmi-subversion", 0).
		Int("rank", c.proc.Rank).Int("size", g.Size).Int("appnum", g.appnums[c.proc.Rank]).
		Text("debugged", "FALSE").Text("pmiverbose", "FALSE")
	if g.Parent != "" {
		reply = reply.Text("spawner-jobid", g.Parent)
	}
	c.send(reply)
}

func (g *group) attribute(key string) (value string, found bool) {
	if key == "universeSize" {
		return strconv.Itoa(g.Universe), g.Universe > 0
	}
	value, found = g.facts[key]
	return value, found
}
