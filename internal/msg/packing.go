package msg

import (
	"errors"
	"slices"
)

// A Repeat says which lists of an app are those of the app before it, and so are left out on a link.
type Repeat struct{ Env, Given bool }

// Pack is for a link, which would otherwise carry a copy of a shared environment for each program.
func (l *Launch) Pack() {
	if len(l.Apps) < 2 {
		return
	}
	apps := l.Apps
	l.Apps, l.Repeats = slices.Clone(apps), make([]Repeat, len(apps))
	for i := 1; i < len(apps); i++ {
		if slices.Equal(apps[i].Env, apps[i-1].Env) {
			l.Apps[i].Env, l.Repeats[i].Env = nil, true
		}
		if slices.Equal(apps[i].Given, apps[i-1].Given) {
			l.Apps[i].Given, l.Repeats[i].Given = nil, true
		}
	}
}

// Unpack undoes Pack, and checks what the peer has sent.
func (l *Launch) Unpack() error {
	for i := range l.Apps {
		app := &l.Apps[i]
		if i > 0 && i < len(l.Repeats) {
			if l.Repeats[i].Env {
				app.Env = l.Apps[i-1].Env
			}
			if l.Repeats[i].Given {
				app.Given = l.Apps[i-1].Given
			}
		}
		if !app.EnvPatch.Fits(len(app.Env)) || !app.GivenPatch.Fits(len(app.Given)) {
			return errors.New("a program's variables do not fit those that it shares")
		}
	}
	l.Repeats = nil
	return nil
}
