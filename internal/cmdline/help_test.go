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

func TestPlainHelpIsOneScreenThatOpensWithExamples(t *testing.T) {
	text := mustParseShell(t, "-help").Text
	if lines := strings.Count(text, "\n"); lines > 50 || !strings.HasPrefix(text, usage+"\nExamples:\n") {
		t.Errorf("%d lines:\n%s", lines, text)
	}
	for o := range newTable().rows {
		if (o.refusal != "" || o.isInternal) && strings.Contains(text, o.summary()) {
			t.Errorf("it lists -%s", o.names)
		}
	}
}

func TestTheHelpsExamplesAreAccepted(t *testing.T) {
	for _, line := range strings.Split(strings.TrimSpace(examples), "\n")[1:] {
		command, _, _ := strings.Cut(strings.TrimPrefix(line, "  mpiexec "), "  ")
		mustParseShell(t, command)
	}
}

func TestHelpFindsOptionsByAPhrase(t *testing.T) {
	if text := newTable().search("Time limit"); !strings.Contains(text, "-timeout, ") || strings.Contains(text, "-timestamp-output") {
		t.Errorf("it should have -timeout, and not what only has the word time:\n%s", text)
	}
}

func TestHelpFindsOptionsByAWord(t *testing.T) {
	for _, c := range []struct{ word, has, lacks string }{
		{"GPU", "-gpus-per-proc", "-timeout"},
		{"host", "-hostfile", "-genv "},               // It names one option, and is a part of others.
		{"backtrace", "-stacks-on-timeout", "-genv "}, // Only descriptions have it.
		{"recovery", "-checkpoint-dir", "-genv "},     // It is a heading.
		{"daemons", "-debug-daemons", "-max-vm-size"}, // A row for other launchers' scripts matches only by its name.
		{"-host", "-hosts", "-hostfile"},
		{"xterm", "Refused", "No option"},
		{"xml-f", "No option matches", "refused"},
		{"pmi", "-pmi-port", "pmi_args"},
		{"deadlock", "-stacks ", "-genv "}, // People ask by their trouble, or by the name of what they use.
		{"stuck", "-status", "-genv "},
		{"hang", "-stacks-on-timeout", "-genv "},
		{"OpenMP", "-threads", "-genv "},
		{"sweep", "-pool", "-genv "},
		{"oversubscribe", "Undo -nooversubscribe", "that;"}, // A row that is shown alone cannot lean on the one above it.
		{"-append-env", "after a variable's", "after it"},
		{"-checkpoint-interval", "checkpoint signal", "that signal"},
		{"-display-comm-finalize", "its transports", "them"},
		{"zebra", `No option matches "zebra"`, "Usage"},
	} {
		if text := mustParseShell(t, "-help "+c.word).Text; !strings.Contains(text, c.has) || strings.Contains(text, c.lacks) {
			t.Errorf("-help %s should have %q and not %q:\n%s", c.word, c.has, c.lacks, text)
		}
	}
}
