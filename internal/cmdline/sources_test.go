package cmdline

import (
	"os"
	"strings"
	"testing"
	"unicode/utf16"
)

// inFolderWith moves the test to a new folder that holds the files.
func inFolderWith(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func littleEndian(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func TestConfigFileSyntax(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for text, want := range map[string]string{
		"-n 2 a\n\n  # it's a comment \\\n\tb x # more\nc : d": "2 a | 1 b,x | 1 c | 1 d",

		`a "b c" 'd "e' f\ g '' h#i "#"`:      `1 a,b c,d "e,f g,,h#i,#`,
		`a "%s\n" "\"\\\$" '\' $HOME * ;`:     `1 a,%s\n,"\$,\,$HOME,*,;`,
		"-n 2 \\\n a \\ \t\n b\\\nc \\":       "2 a,bc",
		"a \"b\\\nc\"":                        "1 a,bc",
		"a \\\r\n b\r\nc\rd":                  "1 a,b | 1 c | 1 d",
		"\ufeff-n 2 é":                        "2 é",
		littleEndian("\ufeff-n 2 é\r\nb\r\n"): "2 é | 1 b",
		"a \xe9":                              "1 a,\xe9",
		"a " + long:                           "1 a," + long,
		"-n 3\na\n-n 2 b":                     "3 a | 2 b",
	} {
		inFolderWith(t, map[string]string{"job": text})
		checkEach(t, ranksAndArgs, map[string]string{"-configfile job": want})
	}
}

func TestStrongerSourcesWin(t *testing.T) {
	inFolderWith(t, map[string]string{
		".mpiexec.hydra.conf": "-ppn 2",
		"named":               "-ppn 3",
		"outer":               "a\n-configfile inner\nc",
		"inner":               "-n 7 b",
		"variables":           "-genvnone -genv A file -genv B file -env C file a",
	})
	checkEach(t, ranksAndArgs, map[string]string{
		"I_MPI_PERHOST=9 HOME=. a":                           "2 a",
		"I_MPI_PERHOST=9 HOME=nowhere a":                     "9 a",
		"HOME=. HYDRA_CONFIG_FILE=named a":                   "3 a",
		"HYDRA_CONFIG_FILE=named MUSTER_OPTIONS='-ppn 4' a":  "4 a",
		"MUSTER_OPTIONS='-ppn 4' -configfile named a":        "3 a",
		"MUSTER_OPTIONS='-ppn 4' -ppn 5 -configfile named a": "5 a",
		"HYDRA_CONFIG_FILE=missing -n 2 -configfile outer":   "2 a | 7 b | 2 c",
		"HYDRA_CONFIG_FILE=inner":                            "7 b",
	})
	checkEach(t, variablesOf, map[string]string{"-genv A line -configfile variables": "B=file A=line C=file"})
}

func TestConfigFileErrors(t *testing.T) {
	inFolderWith(t, map[string]string{
		"value":   "a\r\n# two\r\n-l \\\r\n -n x b\r\n",
		"unknown": "\n-nosuch a",
		"quote":   "a\nb it's\nc it's",
		"colon":   "a :\nb",
		"self":    "-configfile self",
		"outer":   "-configfile value",
		"lost":    "-configfile missing",
		"wide":    littleEndian("a b"),
		"empty":   "",
		"program": "\na",
	})
	checkErrors(t, map[string]string{
		"-configfile value":           "value:4: -n x: not a whole number",
		"-configfile outer":           "value:4: -n x",
		"-configfile unknown":         "unknown:2: unknown option -nosuch",
		"-configfile quote":           "quote:2: the quote ' is not closed",
		"-configfile colon":           "colon:1: no program was given after the colon",
		"-configfile self":            "self:1: -configfile self: more than the limit of 64 config files",
		"-configfile lost":            "lost:1: -configfile missing: no such file",
		"-configfile wide":            "wide:1: a NUL byte",
		"-configfile empty":           "no program was given",
		"-configfile program b":       "program:2: the file runs a, and the command line b",
		"-configfile .":               "-configfile .: is a directory",
		"-configfile /dev/zero":       "-configfile /dev/zero: more than the limit of 16 MiB",
		"HYDRA_CONFIG_FILE=missing a": "HYDRA_CONFIG_FILE=missing: no such file",
	})
}

func FuzzQuotedWordSurvives(f *testing.F) {
	f.Add(`a "b" \ 'c' #`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := splitLines(text, position{"f", 1}); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("%q: the error %q has no position", text, err)
		}
		if strings.ContainsAny(text, "\x00\r\n") {
			return
		}
		lines, err := splitLines("'"+strings.ReplaceAll(text, "'", `'\''`)+"'", position{})
		if err != nil || len(lines) != 1 || len(lines[0]) != 1 || lines[0][0].text != text {
			t.Errorf("%q came back as %v, %v", text, lines, err)
		}
	})
}
