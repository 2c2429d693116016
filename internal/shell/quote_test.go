package shell

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"
)

func TestAShellReadsTheWordsBack(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("needs bash, for $'...'")
	}
	words := []string{"", "a b", "it's", `$HOME\n`, "*", "~", "#", "{a,b}", "é", "\x1b[2J1", "a\n'b\\", "\xff", "\u202e", "\u009b"}
	line := Command("", nil, append([]string{"printf", `%s\0`}, words...))
	if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		t.Errorf("a terminal would obey some of %q", line)
	}
	got, err := exec.Command("bash", "-c", line).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(got) != want {
		t.Errorf("%s printed %q (%v), want %q", line, got, err, want)
	}
}

func TestShellCommand(t *testing.T) {
	for want, got := range map[string]string{
		"cd 'a b' && A='1 2' B='' ./x -n=1": Command("a b", []string{"A=1 2", "B="}, []string{"./x", "-n=1"}),
		"env a.b=1 x":                       Command("", []string{"a.b=1"}, []string{"x"}),
		"'time' time":                       Command("", nil, []string{"time", "time"}),
		"'a=b'":                             Command("", nil, []string{"a=b"}),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
