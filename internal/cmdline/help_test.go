package cmdline

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var rewrite = flag.Bool("rewrite", false, "write the tables of docs/options.md again")

func TestEachNameFindsItsOwnRow(t *testing.T) {
	table := newTable()
	for o := range table.rows {
		if o.help == "" && o.refusal == "" {
			t.Errorf("-%s has no help", o.names)
		}
		for name := range strings.FieldsSeq(o.names) {
			if table.find("-"+name) != o {
				t.Errorf("-%s does not find the row %q", name, o.names)
			}
			if text := mustParseShell(t, "-"+name+" -help").Text; !strings.HasPrefix(text, o.synopsis()) {
				t.Errorf("-%s -help gives:\n%s", name, text)
			}
		}
	}
}

func TestHelpFitsItsWidth(t *testing.T) {
	table := newTable()
	text := table.help(nil) + table.help([]string{"all"})
	for o := range table.rows {
		text += o.describe()
	}
	for line := range strings.SplitSeq(text, "\n") {
		if len(line) > helpWidth {
			t.Errorf("%d columns: %s", len(line), line)
		}
	}
}

func TestTexts(t *testing.T) {
	for line, want := range map[string]string{
		"-h":                        "Usage: mpiexec",
		"MUSTER_OPTIONS=-no --help": "Usage: mpiexec",
		"-help all":                 "--oversubscribe", // PETSc looks for it
		"-help np":                  "-n, -np N\n",
		"-V":                        "Muster",
		"-n 2 -info":                "HYDRA build details:\n    Version: ",
	} {
		if got := mustParseShell(t, line).Text; !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", line, want, got)
		}
	}
}

func TestReferenceAgreesWithTheTable(t *testing.T) {
	const page, marker = "../../docs/options.md", "<!-- The rest is written by: go test ./internal/cmdline -rewrite -->\n"
	got, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(got), marker)
	want := introduction + marker + reference(newTable())
	if *rewrite {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("run go test ./internal/cmdline -rewrite (-table +page):\n%s", diff)
	}
}

// literal matches the options and variables in a text.
var literal = regexp.MustCompile(`\B--?[a-zA-Z][\w-]*|\b[A-Z]+_[\w*]+`)

func reference(t table) string {
	var page strings.Builder
	row := func(code, text string) {
		escape := strings.NewReplacer("|", `\|`).Replace
		fmt.Fprintf(&page, "| `%s` | %s |\n", escape(code), escape(literal.ReplaceAllString(text, "`$0`")))
	}
	for _, s := range t {
		fmt.Fprintf(&page, "\n## %s\n\n| Option | Meaning |\n|---|---|\n", s.title)
		for _, o := range s.options {
			row(o.synopsis(), o.explanation())
		}
	}
	page.WriteString("\n## Variables\n\n| Variable | Meaning |\n|---|---|\n")
	for _, v := range t.variables() {
		row(strings.ReplaceAll(v.names, " ", "`, `"), v.help)
	}
	return page.String()
}
