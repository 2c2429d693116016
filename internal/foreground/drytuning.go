package foreground

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node/forked"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/tuning"
)

// describeTuning writes a line for each setting that this host would give a program of a launch.
func describeTuning(out *strings.Builder, options spec.Node, launch msg.Launch) {
	if options.NoTuning {
		return
	}
	tuner := tuning.New(sys.This().FS, forked.IsCrowded(options, launch, sys.This()))
	var last spec.App
	for _, number := range slices.Compact(spec.AppNumbers(launch.Apps, launch.Ranks)) {
		app := launch.Apps[number].Whole()
		if slices.Equal(app.Args, last.Args) && app.Dir == last.Dir && slices.Equal(app.Env, last.Env) {
			continue
		}
		last = app
		app.PMIx = cmp.Or(app.PMIx, options.PMIx)
		found, err := program.Find(app)
		if err != nil { // A dry run does not need the program to be there yet.
			continue
		}
		for _, s := range tuner.Settings(app, found) {
			fmt.Fprintf(out, "  set for %s: %s=%s (%s)\n", console.Printable(app.Args[0]), s.Name, s.Value, s.Reason)
		}
	}
}
