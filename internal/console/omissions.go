package console

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/msg"
)

// omissions are how the output falls short of what the ranks wrote, as far as the user has not been told.
type omissions struct {
	dropped rankSet
	outlets []string // for which it was
	broken  rankSet
}

func (o *omissions) drop(outlet string, procs ...msg.Proc) {
	for _, proc := range procs {
		o.dropped.add(proc)
	}
	if len(procs) > 0 && !slices.Contains(o.outlets, outlet) {
		o.outlets = append(o.outlets, outlet)
	}
}

func (o *omissions) take(patience time.Duration) (lines []string) {
	if len(o.outlets) > 0 {
		where := o.outlets[0] + ", whose reader has"
		if len(o.outlets) > 1 {
			where = fmt.Sprintf("%s and %d more, whose readers have", o.outlets[0], len(o.outlets)-1)
		}
		lines = append(lines, fmt.Sprintf("dropped output of %v for %s taken nothing for %v", o.dropped, where, patience))
	}
	if len(o.broken) > 0 {
		lines = append(lines, fmt.Sprintf("broke long lines of %v, since other ranks' output could wait no longer; -outfile-pattern keeps them whole", o.broken))
	}
	*o = omissions{}
	return lines
}

// A rankSet has the numbers of some ranks of each group.
type rankSet map[int]map[int]bool

func (s *rankSet) add(proc msg.Proc) {
	if *s == nil {
		*s = rankSet{}
	}
	if (*s)[proc.Group] == nil {
		(*s)[proc.Group] = map[int]bool{}
	}
	(*s)[proc.Group][proc.Rank] = true
}

func (s rankSet) String() string {
	var names []string
	for _, group := range slices.Sorted(maps.Keys(s)) {
		names = append(names, msg.NameRanks(group, slices.Sorted(maps.Keys(s[group]))))
	}
	return fmt.Sprintf("%.1000s", strings.Join(names, ", "))
}
