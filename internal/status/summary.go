package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
)

// A Summary keeps the last exit of each rank of the last attempt.
type Summary map[[2]int]eventlog.RankExit

// Note takes in any event.
func (s Summary) Note(event eventlog.Entry) {
	switch event := event.(type) {
	case eventlog.RankExit:
		s[[2]int{event.Group, event.Rank}] = event
	case eventlog.Restart:
		if event.Rank == nil {
			clear(s)
		}
	}
}

// Lines returns the table, or nothing if no rank has run.
func (s Summary) Lines() []string {
	if len(s) == 0 {
		return nil
	}
	exits := slices.Collect(maps.Values(s))
	rows := [][]string{{"per rank", "least", "median", "most"}}
	for _, measure := range []struct {
		name string
		of   func(eventlog.RankExit) float64
		show func(float64) string
	}{
		{"wall time", func(e eventlog.RankExit) float64 { return e.WallSeconds }, duration},
		{"CPU time", func(e eventlog.RankExit) float64 { return e.CPUSeconds }, duration},
		{"peak memory", func(e eventlog.RankExit) float64 { return float64(e.PeakMemory) }, size},
	} {
		slices.SortFunc(exits, func(a, b eventlog.RankExit) int {
			return cmp.Or(cmp.Compare(measure.of(a), measure.of(b)), a.Group-b.Group, a.Rank-b.Rank)
		})
		whose := func(e eventlog.RankExit) string {
			return fmt.Sprintf("%s (%s, %s)", measure.show(measure.of(e)), msg.NameRanks(e.Group, []int{e.Rank}), e.Host)
		}
		median := (measure.of(exits[(len(exits)-1)/2]) + measure.of(exits[len(exits)/2])) / 2
		rows = append(rows, []string{measure.name, whose(exits[0]), measure.show(median), whose(exits[len(exits)-1])})
	}
	return strings.Split(strings.TrimSuffix(table(rows), "\n"), "\n")
}
