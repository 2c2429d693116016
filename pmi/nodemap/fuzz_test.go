package nodemap_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/pmi/nodemap"
)

func FuzzParse(f *testing.F) {
	f.Add("(vector,(0,2,2),(2,1,1))", uint8(5))
	f.Add("(vector,[0,(1,1,2)]x2,3)", uint8(20))
	f.Add("( vector, (9223372036854775807,9,1), [0]x9223372036854775807)", uint8(12))
	f.Add("(vector,(0,1,010))", uint8(1))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		m, err := nodemap.Parse(text, int(size))
		if err != nil {
			if said := err.Error(); !strings.HasPrefix(said, "node map: ") || len(said) > 300 || strings.ContainsAny(said, "\n\x1b") {
				t.Errorf("the error %q is not one short line", said)
			}
			return
		}
		if m.Size() != int(size) {
			t.Fatalf("%d ranks, want %d", m.Size(), size)
		}
		for _, written := range []string{m.String(), m.Compact()} {
			if again, err := nodemap.Parse(written, m.Size()); err != nil || !slices.Equal(nodesOf(again), nodesOf(m)) {
				t.Errorf("%v came back from %s as %v, %v", nodesOf(m), written, nodesOf(again), err)
			}
		}
		if half, err := nodemap.Parse(text, m.Size()/2); err != nil || !slices.Equal(nodesOf(half), nodesOf(m)[:m.Size()/2]) {
			t.Errorf("half of %v is %v, %v", nodesOf(m), nodesOf(half), err)
		}
	})
}
