package cmdline

import (
	"strings"
	"testing"
)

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
		"-help all":                 "--oversubscribe", // PETSc looks for it.
		"-help np":                  "-n, -np, -c N\n",
		"-V":                        "Muster",
		"-n 2 -info":                "HYDRA build details:\n    Version: ",
	} {
		if got := mustParseShell(t, line).Text; !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", line, want, got)
		}
	}
}
