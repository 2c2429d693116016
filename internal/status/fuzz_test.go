package status

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
)

// FuzzAnswer shows whatever a job has answered. Hosts, commands and stacks in it come from other processes.
func FuzzAnswer(f *testing.F) {
	f.Add(`{"v":1,"pid":7,"started":"2026-01-02T03:04:05Z","size":3,"command":["a\tb","\u001b[2J"],"silent_hosts":["h\n"],"ranks":[
		{"rank":0,"host":"a\fb","pid":8,"state":"barrier","state_seconds":1e99,"memory_bytes":-1,"stack":["main","\r"]},
		{"rank":2,"group":1,"state":"exited","status":3,"stack_error":"\u202e"},{}],"barriers":[{"text":"x\ny","waiting":[0]}]}`)
	f.Fuzz(func(t *testing.T, answer string) {
		var report Report
		if json.Unmarshal([]byte(answer), &report) != nil {
			return
		}
		lines := 1 + len(fold(report.Ranks)) + len(report.WaitLines()) + len(report.StackLines())
		for text, want := range map[string]int{reportText(report, true): lines, listText([]Job{report.Job}): 2} {
			if strings.Count(text, "\n") != want || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
				t.Errorf("%q is not %d lines of plain text", text, want)
			}
		}
	})
}
