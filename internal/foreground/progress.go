package foreground

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/spec"
)

// progressEvery is how often a terminal is told of a launch that takes its time.
const progressEvery = 2 * time.Second

type startingHosts interface {
	IsStarting() bool
	Starting() (hosts []spec.Host, all int)
}

// progress tells the user which hosts are slow to start.
type progress struct {
	loop     loop.Loop
	nodes    startingHosts
	say      func(line string)
	isWanted bool

	isWatching bool
	shown      int // how many hosts were starting at the last line
}

// watch has a line shown later, if some host is starting now.
func (p *progress) watch() {
	if p.isWanted && !p.isWatching && p.nodes.IsStarting() {
		p.isWatching = true
		p.loop.After(progressEvery, p.show)
	}
}

func (p *progress) show() {
	starting, all := p.nodes.Starting()
	if len(starting) > 0 && len(starting) != p.shown {
		p.say(fmt.Sprintf("%d of %d hosts have started; waiting for %s", all-len(starting), all, starting[0].Name))
	}
	p.shown, p.isWatching = len(starting), false
	p.watch()
}
