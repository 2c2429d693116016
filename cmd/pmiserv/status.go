package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
)

func status(in *input) error {
	server, err := ask[resident.ServerStatus](in, resident.Survey{})
	if err != nil {
		return err
	} else if in.json {
		text, _ := json.Marshal(server) // This cannot fail, since it has only plain values.
		return show(console.PrintableJSON(string(text)))
	}
	var page strings.Builder
	line := func(format string, args ...any) {
		page.WriteString(console.Printable(fmt.Sprintf(format, args...)) + "\n")
	}
	line("server %s: %s, %s, %s stored", in.server, counted(len(server.Jobs), "job"), counted(server.Connections, "connection"), counted(server.Bytes, "byte"))
	for _, job := range server.Jobs {
		line("job %s: %d of %s", job.Name, len(job.Ranks), counted(job.Size, "rank"))
		for _, rank := range job.Ranks {
			line("  rank %d on %s (pid %d): %s", rank.Rank, rank.Host, rank.PID, rank.State)
		}
		if len(job.Missing) > 0 {
			line("  not arrived: %s", spec.Ranges(job.Missing))
		}
		for _, b := range job.Barriers {
			line("  %s: %s waiting for %s", strings.TrimSpace("barrier "+b.Name), cmp.Or(spec.Ranges(b.Waiting), "none"), spec.Ranges(b.Awaited))
		}
	}
	for _, space := range server.Spaces {
		line("space %s: %s", space.Name, counted(space.Keys, "key"))
	}
	for _, b := range server.Barriers {
		line("barrier %s: %d of %d waiting: %s", b.Name, len(b.Waiting), b.Count, strings.Join(b.Waiting, ", "))
	}
	for _, get := range server.Gets {
		line("key %s of space %s: awaited by %s", get.Key, get.Space, strings.Join(get.Waiting, ", "))
	}
	for _, name := range server.Names {
		line("name %s", name)
	}
	return show(page.String())
}

// counted returns a number with its noun, as in "1 rank" or "2 ranks".
func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}
