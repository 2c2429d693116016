package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/pool"
	"github.com/muster/muster/internal/spec"
)

// shownWaiting is how many waiting jobs get a row.
const shownWaiting = 20

func poolText(overview *pool.Overview) string {
	text := table(hostRows(overview.Hosts))
	rows, waiting := [][]string{{"PID", "STATE", "FOR", "TAKES", "HOSTS", "COMMAND"}}, 0
	for _, j := range overview.Jobs {
		if j.State == "waiting" {
			waiting++
		}
		if j.State == "waiting" && waiting > shownWaiting {
			continue
		}
		pid := "-"
		if j.PID != 0 {
			pid = strconv.Itoa(j.PID)
		}
		rows = append(rows, []string{pid, j.State, duration(j.Seconds), j.Wants, cmp.Or(spec.HostPattern(j.Hosts), "-"), Job{Command: j.Command}.command()})
	}
	if len(rows) == 1 {
		return text + "no jobs\n"
	}
	text += "\n" + table(rows)
	if waiting > shownWaiting {
		text += fmt.Sprintf("%d more are waiting; -json lists all\n", waiting-shownWaiting)
	}
	return text
}

func hostRows(hosts []pool.HostOverview) [][]string {
	hasGPUs := slices.ContainsFunc(hosts, func(h pool.HostOverview) bool { return h.GPUs > 0 })
	rows := [][]string{{"HOST", "STATE", "SLOTS", "FREE"}}
	if hasGPUs {
		rows[0] = append(rows[0], "GPUS", "FREE")
	}
	for _, h := range hosts {
		row := []string{h.Name, h.State, strconv.Itoa(h.Slots), strconv.Itoa(h.FreeSlots), strconv.Itoa(h.GPUs), strconv.Itoa(h.FreeGPUs)}
		rows = append(rows, row[:len(rows[0])])
	}
	return rows
}
