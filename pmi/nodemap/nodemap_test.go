package nodemap_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/pmi/nodemap"
)

func nodesOf(m nodemap.Map) []int {
	nodes := make([]int, m.Size())
	for rank := range nodes {
		nodes[rank] = m.Node(rank)
	}
	return nodes
}

func TestText(t *testing.T) {
	for _, c := range []struct {
		labels        []int
		full, compact string
	}{
		{nil, "(vector)", "(vector)"},
		{make([]int, 8), "(vector,(0,1,8))", "(vector,(0,1,1))"},
		{[]int{0, 0, 1, 1, 2}, "(vector,(0,2,2),(2,1,1))", "(vector,(0,2,2),(2,1,1))"},
		{[]int{0, 1, 0, 1}, "(vector,(0,2,1),(0,2,1))", "(vector,(0,2,1))"},
		{[]int{7, 7, -3, -3, 7}, "(vector,(0,2,2),(0,1,1))", "(vector,(0,2,2))"},
		{[]int{0, 1, 0, 0, 1, 0}, "(vector,(0,2,1),(0,1,2),(1,1,1),(0,1,1))", "(vector,(0,2,1),(0,1,1))"},
	} {
		if m := nodemap.New(c.labels); m.String() != c.full || m.Compact() != c.compact {
			t.Errorf("%v is %s or %s, want %s or %s", c.labels, m, m.Compact(), c.full, c.compact)
		}
	}
}

func TestZeroMapIsEmpty(t *testing.T) {
	var m nodemap.Map
	if m.Size() != 0 || m.Nodes() != 0 || m.Compact() != "(vector)" {
		t.Errorf("%d ranks on %d nodes: %s", m.Size(), m.Nodes(), m.Compact())
	}
}

func TestParse(t *testing.T) {
	const huge = "2147483647"
	for text, want := range map[string][]int{
		"(vector,(0,2,2),(2,1,1))":         {0, 0, 1, 1, 2},
		"(vector,(0,1,1))":                 {0, 0},
		"(vector,(0,2,1))":                 {0, 1, 0, 1, 0},
		"(vector,(0,4,4))":                 {0, 0, 0, 0, 1},
		"(vector,(5,1,1),(0,2,1))":         {0, 1, 2, 1, 2, 1},
		"(vector,0,1,1,0)":                 {0, 1, 1, 0},
		"(vector,[(0,2,1)]x2,2)":           {0, 1, 0, 1, 2},
		"(vector,[0,(1,1,2)]x2,[2,0]x2,3)": {0, 1, 1, 0, 1, 1, 2, 0, 2, 0, 3},
		"( vector , ( 0 , 2 , 1 ) )":       {0, 1},

		"(vector,(" + huge + "," + huge + ",1))":                 {0, 1, 2},
		"(vector,[(0," + huge + "," + huge + ")]x" + huge + ")":  {0, 0, 0},
		"(vector,0" + strings.Repeat(",[1]x"+huge, 10_000) + ")": {0, 1, 1},
	} {
		m, err := nodemap.Parse(text, len(want))
		if got := nodesOf(m); err != nil || !slices.Equal(got, want) {
			t.Errorf("%.60s: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                              `want "(" at byte 0`,
		"(matrix,(0,1,1))":              `want "vector" at byte 1`,
		"(vector)":                      "places 0 of 4 ranks",
		"(vector,(1,2,1))":              "places 2 of 4 ranks",
		"(vector,(0,1,4)":               `want ")" at byte 15`,
		"(vector,(0,1,4))x":             "want the end",
		"(vector,(0,1))":                `want ","`,
		"(vector,(0,0,4))":              "above 0",
		"(vector,(0,4,0))":              "above 0",
		"(vector,[0]x0)":                "above 0",
		"(vector,(0,1,010))":            "leading zero",
		"(vector,(-1,1,4))":             "want a number",
		"(vector,[]x2)":                 "want a number",
		"(vector,[[0]x2]x2)":            "want a number",
		"(vector,[0,1])":                `want "]x"`,
		"(vector,99999999999999999999)": "smaller number",
	} {
		if _, err := nodemap.Parse(text, 4); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	for _, size := range []int{-1, 1 << 30} {
		if _, err := nodemap.Parse("(vector,0)", size); err == nil {
			t.Errorf("size %d was accepted", size)
		}
	}
}
