// Package manual writes the option tables into the docs, the manual pages and the shells' completion.
//
// The results are committed, and tests compare them with the tables. Only tests import this package, so the commands
// carry none of it.
package manual

import (
	"flag"
	"os"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var rewrite = flag.Bool("rewrite", false, "write the option tables into the docs, the manual pages and the completion")

// writtenPart runs from the line that names the command to the line that ends it, or else to the end of the file.
var writtenPart = regexp.MustCompile(`(?s)written by: go test [^\n]*\n(.*?)(?:[^\n]*End of the written part|\z)`)

// Check fails the test unless the written part of a file is the text. Under -rewrite it makes that so.
func Check(t *testing.T, path, text string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	at := writtenPart.FindSubmatchIndex(content)
	if at == nil {
		t.Fatalf("%s has no line that says which test writes it", path)
	}
	before, got, after := string(content[:at[2]]), string(content[at[2]:at[3]]), string(content[at[3]:])
	if *rewrite {
		if err := os.WriteFile(path, []byte(before+text+after), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(text, got); diff != "" {
		t.Errorf("%s is out of date; run this test with -rewrite (-table +file):\n%s", path, diff)
	}
}
