package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/spec"
)

// table aligns cells, and spells out any control characters in them.
func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = console.Printable(row[i])
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t")) // A Builder never fails.
	}
	_ = columns.Flush()
	return text.String()
}

func duration(seconds float64) string {
	switch d := time.Duration(seconds * float64(time.Second)); {
	case d < 10*time.Second:
		return fmt.Sprintf("%.2fs", seconds)
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", seconds)
	default:
		return d.Round(time.Second).String()
	}
}

func size(bytes float64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%.1fM", bytes/(1<<20))
	}
	return fmt.Sprintf("%.2fG", bytes/(1<<30))
}

func listText(jobs []Job) string {
	if len(jobs) == 0 {
		return "no jobs\n"
	}
	rows := [][]string{{"PID", "RANKS", "TIME", "RESTARTS", "COMMAND"}}
	for _, j := range jobs {
		row := []string{strconv.Itoa(j.PID), strconv.Itoa(j.Size), j.age(), strconv.Itoa(j.Restarts), j.command()}
		if j.Pool != nil {
			row = []string{row[0], "pool", j.age(), "-", j.command()}
		}
		if j.Silent {
			row = []string{row[0], "-", "-", "-", "(does not answer; is it suspended?)"}
		}
		rows = append(rows, row)
	}
	return table(rows)
}

func (j Job) age() string     { return duration(time.Since(j.Started).Seconds()) }
func (j Job) command() string { return fmt.Sprintf("%.80s", strings.Join(j.Command, " ")) }

func (r Report) text(stacks bool) string {
	if r.Pool != nil {
		return poolText(r.Pool)
	}
	return reportText(r, stacks)
}

func reportText(report Report, stacks bool) string {
	rows := [][]string{{"RANKS", "HOST", "PID", "STATE", "FOR", "CPU", "MEMORY"}}
	hasCheckpoints := slices.ContainsFunc(report.Ranks, func(r job.RankOverview) bool { return r.Checkpoints != nil })
	if hasCheckpoints {
		rows[0] = append(rows[0], "CHECKPOINT")
	}
	for _, like := range fold(report.Ranks) {
		cells := row(like)
		if hasCheckpoints {
			cells = append(cells, checkpointAges(like))
		}
		rows = append(rows, cells)
	}
	lines := report.WaitLines()
	if stacks {
		lines = append(lines, report.StackLines()...)
	}
	text := table(rows)
	for _, line := range lines {
		text += console.Printable(line) + "\n"
	}
	return text
}

// fold puts together the ranks of one group that are on one host and in one state.
func fold(ranks []job.RankOverview) (folded [][]job.RankOverview) {
	type kind struct {
		group       int
		host, state string
	}
	places := map[kind]int{}
	for _, r := range ranks {
		k := kind{r.Group, r.Host, state(r)}
		if _, known := places[k]; !known {
			places[k] = len(folded)
			folded = append(folded, nil)
		}
		folded[places[k]] = append(folded[places[k]], r)
	}
	return folded
}

func state(r job.RankOverview) string {
	if r.Status != nil {
		return fmt.Sprintf("%s (%d)", r.State, *r.Status)
	}
	return r.State
}

func row(like []job.RankOverview) []string {
	var numbers, pids []int
	var times, cpus, memories []float64
	for _, r := range like {
		numbers = append(numbers, r.Rank)
		times = append(times, r.Seconds)
		cpus = append(cpus, r.CPUSeconds)
		memories = append(memories, float64(r.Memory))
		if r.PID != 0 {
			pids = append(pids, r.PID)
		}
	}
	ranks := spec.Ranges(numbers)
	if like[0].Group > 0 {
		ranks += " of group " + strconv.Itoa(like[0].Group)
	}
	return []string{ranks, like[0].Host, cmp.Or(pidList(pids), "-"), state(like[0]), span(times, duration), span(cpus, duration), span(memories, size)}
}

func checkpointAges(like []job.RankOverview) string {
	var ages []float64
	for _, r := range like {
		if r.CheckpointSeconds != nil {
			ages = append(ages, *r.CheckpointSeconds)
		}
	}
	switch len(ages) {
	case 0:
		return "none"
	case len(like):
		return span(ages, duration) + " ago"
	}
	return span(ages, duration) + " ago, or none"
}

// pidList keeps the order of the ranks.
func pidList(pids []int) string {
	const most = 4
	var words []string
	for _, pid := range pids[:min(most, len(pids))] {
		words = append(words, strconv.Itoa(pid))
	}
	if len(pids) > most {
		words = append(words, "...")
	}
	return strings.Join(words, ",")
}

func span(values []float64, show func(float64) string) string {
	return strings.Join(slices.Compact([]string{show(slices.Min(values)), show(slices.Max(values))}), "-")
}
