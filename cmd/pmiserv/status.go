package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/resident"
)

func status(in *input) error {
	server, err := ask[resident.ServerStatus](in, resident.Survey{})
	if err != nil {
		return err
	} else if in.json {
		text, _ := json.Marshal(server) // it has only plain values
		return show(console.PrintableJSON(string(text)))
	}
	var page strings.Builder
	line := func(format string, args ...any) {
		page.WriteString(console.Printable(fmt.Sprintf(format, args...)) + "\n")
	}
	line("server %s: %s, %s, %s stored", in.server, some(len(server.Jobs), "job"), some(server.Connections, "connection"), some(server.Bytes, "byte"))
	for _, job := range server.Jobs {
		line("job %s: %d of %s", job.Name, len(job.Ranks), some(job.Size, "rank"))
		for _, rank := range job.Ranks {
			line("  rank %d on %s (pid %d): %s", rank.Rank, rank.Host, rank.PID, rank.State)
		}
		if len(job.Missing) > 0 {
			line("  not arrived: %s", spans(job.Missing))
		}
		for _, b := range job.Barriers {
			line("  %s: %s waiting for %s", strings.TrimSpace("barrier "+b.Name), cmp.Or(spans(b.Waiting), "none"), spans(b.Awaited))
		}
	}
	for _, space := range server.Spaces {
		line("space %s: %s", space.Name, some(space.Keys, "key"))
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

func some(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}

// spans writes ascending ranks as in 0-3,7.
func spans(ranks []int) string {
	var parts []string
	for first := 0; first < len(ranks); {
		last := first
		for last+1 < len(ranks) && ranks[last+1] == ranks[last]+1 {
			last++
		}
		part := strconv.Itoa(ranks[first])
		if last > first {
			part += "-" + strconv.Itoa(ranks[last])
		}
		parts, first = append(parts, part), last+1
	}
	return strings.Join(parts, ",")
}
