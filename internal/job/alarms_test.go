package job

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAlarmsRingByTimeAndThenByOrderOfSetting(t *testing.T) {
	type setting struct {
		alarm int
		at    time.Time
	}
	rapid.Check(t, func(t *rapid.T) {
		as := &alarms{step: &step{now: time.Unix(1, 0)}}
		var all [5]alarm
		var settings []setting // in the order in which they must ring
		var rung, due []int
		drawAlarm := func(t *rapid.T) int { return rapid.IntRange(0, len(all)-1).Draw(t, "alarm") }
		drawDelay := func(t *rapid.T) time.Duration { return time.Duration(rapid.IntRange(0, 3).Draw(t, "delay")) }
		isSet := func(i int) bool { return slices.ContainsFunc(settings, func(s setting) bool { return s.alarm == i }) }
		unset := func(i int) { settings = slices.DeleteFunc(settings, func(s setting) bool { return s.alarm == i }) }

		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				i, delay := drawAlarm(t), drawDelay(t)
				as.setAfter(&all[i], delay, func() { rung = append(rung, i) })
				unset(i)
				settings = append(settings, setting{i, as.step.now.Add(delay)})
				slices.SortStableFunc(settings, func(a, b setting) int { return a.at.Compare(b.at) })
			},
			"cancel": func(t *rapid.T) {
				i := drawAlarm(t)
				as.cancel(&all[i])
				unset(i)
			},
			"ring now": func(t *rapid.T) {
				i := drawAlarm(t)
				as.ringNow(&all[i])
				if isSet(i) {
					due = append(due, i)
				}
				unset(i)
			},
			"let time pass": func(t *rapid.T) {
				as.step.now = as.step.now.Add(drawDelay(t))
				for len(settings) > 0 && !settings[0].at.After(as.step.now) {
					due = append(due, settings[0].alarm)
					settings = settings[1:]
					if !as.ringNextDue() {
						t.Fatal("an alarm is due, but none rang")
					}
				}
				if as.ringNextDue() {
					t.Fatal("an alarm rang early")
				}
			},
			"": func(t *rapid.T) {
				if !slices.Equal(rung, due) {
					t.Fatalf("alarms %v have rung, want %v", rung, due)
				}
				for i := range all {
					if all[i].isSet() != isSet(i) || slices.Contains(as.queue, &all[i]) != isSet(i) {
						t.Fatalf("alarm %d: set %v, queued %v, want %v", i, all[i].isSet(), slices.Contains(as.queue, &all[i]), isSet(i))
					}
				}
				var wake time.Time
				if len(settings) > 0 {
					wake = settings[0].at
				}
				if !as.next().Equal(wake) {
					t.Fatalf("the next wake is at %v, want %v", as.next(), wake)
				}
			},
		})
	})
}

func TestAnAlarmMaySetItselfAgainAsItRings(t *testing.T) {
	as := &alarms{step: &step{now: time.Unix(1, 0)}}
	var a alarm
	as.setAfter(&a, 0, func() { as.setAfter(&a, time.Second, func() {}) })
	as.ringNextDue()
	if want := time.Unix(2, 0); !as.next().Equal(want) {
		t.Errorf("the next wake is at %v, want %v", as.next(), want)
	}
}
