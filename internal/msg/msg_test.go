package msg_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/muster/muster/internal/msg"
)

// A message that is not listed would work on one host, and crash the first link that it met.
func TestEveryOrderAndReportIsListedForTheLinks(t *testing.T) {
	files, _ := filepath.Glob("*.go")
	var declared, listed []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?m)^func \((\w+)\) is(?:Order|Report)\(\)`).FindAllSubmatch(source, -1) {
			declared = append(declared, string(match[1]))
		}
	}
	for _, example := range msg.Messages() {
		listed = append(listed, reflect.TypeOf(example).Name())
	}
	slices.Sort(declared)
	slices.Sort(listed)
	declared = slices.Compact(declared)
	if !slices.Equal(declared, listed) {
		t.Errorf("the source declares\n%v, and Messages lists\n%v", declared, listed)
	}
}
