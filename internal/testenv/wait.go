package testenv

import "time"

// Patience turns a hang into a failure. Nothing that works comes near it.
const Patience = 40 * time.Second

// Deadline returns when a wait that starts now has lasted too long.
func Deadline() time.Time { return time.Now().Add(Patience) }

// Eventually calls try until it succeeds, and returns its last error if patience runs out.
func Eventually(try func() error) error {
	deadline := Deadline()
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
