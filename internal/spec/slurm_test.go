package spec_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/hostlist"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

func TestHostPattern(t *testing.T) {
	for names, want := range map[string]string{
		"node1":                "node1",
		"node1 node2 node3":    "node[1-3]",
		"node3 node1":          "node[3,1]",
		"n08 n09 n10 n3 gpu1":  "n[08-10,3],gpu1",
		"n9 n10 n011":          "n[9-10,011]",
		"a b r1n1 r1n2 r2n1 a": "a,b,r1n[1-2],r2n1,a",
	} {
		if got := spec.HostPattern(strings.Fields(names)); got != want {
			t.Errorf("%s: got %s, want %s", names, got, want)
		}
	}
}

func TestAHostPatternExpandsToItsNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfNDistinct(rapid.StringMatching(`(n|r1n|x-)(0?[0189]{0,2}|1{12})(-ib)?`), 1, 20, rapid.ID).Draw(t, "names")
		hosts, err := hostlist.Parse(spec.HostPattern(names))
		if err != nil || !slices.EqualFunc(hosts, names, func(host spec.Host, name string) bool { return host.Name == name }) {
			t.Fatalf("%s gives %v, %v", spec.HostPattern(names), hosts, err)
		}
	})
}
