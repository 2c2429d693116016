package main

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/testenv/anymsg"
)

// FuzzCommandLine takes arguments with bars between them. It runs no command, so no file is read and no name looked up.
func FuzzCommandLine(f *testing.F) {
	for _, args := range []string{
		"-n|2|-listen=:0|--plaintext|-max-bytes|64k|-host-timeout|2", "serve|-allow-launch=true|-max-jobs|1|-secret-file|s|-max-connections|9",
		"join|-job|j|-n|4|-rank|0|-ppn|2|-serve|-pmix|-no-pmix|--|a|-n", "put|s|-k|-v|-server|[::1]:7411", "get|-wait|s|k|-timeout|1m30s",
		"delete|--|s|-k", "list", "barrier|b|2", "status|-json", "help|get", "--version", "secret|-h",
	} {
		f.Add(args)
	}
	f.Fuzz(func(t *testing.T, line string) {
		var in *input
		c, args, err := findCommand(strings.Split(line, "|"))
		if err == nil {
			in, err = c.parse(args)
		}
		if err != nil {
			if end, _ := errors.AsType[exit](err); end.status != msg.StatusUsage && !errors.Is(err, errHelp) {
				t.Errorf("%q is no usage error", err)
			}
			return
		}
		most := len(strings.Fields(c.words))
		if len(in.words) < most-strings.Count(c.words, "[") || (len(in.words) > most && !strings.HasSuffix(c.words, "...")) ||
			!strings.Contains(line, strings.Join(in.words[:min(len(in.words), 1)], "")) {
			t.Errorf("%q has the words %q", c.synopsis(), in.words)
		}
		if (c.needs != "") != (in.size > 0) || max(in.size, in.rank+1, in.ranksPerJoin) > spec.MaxRanks || in.rank < job.AnyRank || in.maxBytes > spec.MaxStoredBytes ||
			min(in.ranksPerJoin, in.maxBytes, in.maxJobs, in.maxConnections) < 1 || in.timeout < 0 || in.hostTimeout < time.Second {
			t.Errorf("a value is out of range in %+v", in)
		}
	})
}

// FuzzServerOfAJoin has a server say anything at all to a real join, and hang up. The join must end, and in good order.
func FuzzServerOfAJoin(f *testing.F) {
	anymsg.AddSeeds(f, 8)
	sceneOf(f) // builds the commands, which may take longer than the fuzzer allows one input
	f.Fuzz(func(t *testing.T, data []byte) {
		script := anymsg.Script(data)
		server, join := sceneOf(t).playServer()
		if script.Choose(4) == 0 {
			launch := anymsg.Next[msg.Launch](&script)
			launch.Size = 2
			if script.Choose(2) == 0 { // Few would be accepted otherwise.
				launch.Ranks, launch.Turns = []int{1}, []int{0}
			}
			server.send(launch)
		} else {
			server.launch()
		}
		for len(script) > 0 {
			server.send(anymsg.Next[msg.Order](&script))
		}
		server.send(anymsg.OneOf(new(anymsg.Script(data)), resident.Messages()))
		server.hangUp()
		join.wait()
		if !regexp.MustCompile(`\A(pmiserv: [^\x00-\x1f]*\n)*\z`).MatchString(join.stderr.String()) {
			t.Error(join)
		}
	})
}
