package link

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

func TestALaunchCarriesItsProgramsEnvironmentOnce(t *testing.T) {
	var common spec.Env
	for i := range 200 {
		common = append(common, fmt.Sprintf("V%d=%0100d", i, i))
	}
	own := func(app spec.App) spec.Env { return common.With(fmt.Sprint("V", app.Ranks), "own") }
	apps := make([]spec.App, 30)
	for i := range apps {
		apps[i].Ranks = i
	}
	apps = spec.WithEnvs(apps, own)

	var stream bytes.Buffer
	encode(&stream, "", msg.Launch{Apps: apps})
	if stream.Len() > 2*200*100 {
		t.Errorf("30 programs with 20 kB of variables take %d bytes", stream.Len())
	}
	types := NewTypes(msg.Launch{})
	got, err := new(decoder).next(&stream, types)
	if err != nil {
		t.Fatal(err)
	}
	for i, app := range got.(msg.Launch).Apps {
		if !slices.Equal(app.Whole().Env, own(app)) || !slices.Equal(apps[i].Whole().Env, own(app)) {
			t.Errorf("program %d has another environment", i)
		}
	}

	encode(&stream, "", msg.Launch{Apps: []spec.App{{EnvPatch: spec.Patch{{To: 1}}}}})
	if _, err := new(decoder).next(&stream, types); err == nil {
		t.Error("a patch that reaches past its base is taken")
	}
}
