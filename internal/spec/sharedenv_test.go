package spec_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster/muster/internal/spec"
)

func TestSharedEnvironmentsKeepTheirOrderAndTakeLittleRoom(t *testing.T) {
	var common spec.Env
	for i := range 300 {
		common = append(common, fmt.Sprintf("V%d=v", i))
	}
	var sharer spec.EnvSharer
	kept, bases := 0, map[*string]bool{}
	for i := range 300 {
		env := common.With(fmt.Sprint("V", i), "own")
		if i%7 == 0 { // The first is among these.
			env = spec.Env{"V1=v", "V1=v"}[:(i+1)%3]
		}
		shared := sharer.Share(env)
		if !shared.Patch.Fits(len(shared.Base)) || !slices.Equal(shared.Whole(), env) {
			t.Fatalf("program %d has %v, want %v", i, shared, env)
		}
		kept += len(shared.Patch)
		if len(shared.Base) > 0 && !bases[&shared.Base[0]] {
			bases[&shared.Base[0]] = true
			kept += len(shared.Base)
		}
	}
	if kept > 15*300 {
		t.Errorf("300 programs of 300 variables keep %d entries", kept)
	}
}
