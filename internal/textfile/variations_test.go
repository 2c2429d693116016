package textfile_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/muster/muster/internal/cmdline"
	"github.com/muster/muster/internal/trust"
)

// A kind is one of the files that people write for Muster.
type kind struct {
	name, clean string
	upper       string // upper is the clean text, with capitals wherever case should not matter.
	read        func() (any, error)
}

// job reads the file f by an option or a variable.
func job(args string, env ...string) func() (any, error) {
	return func() (any, error) {
		command, err := cmdline.Parse(strings.Fields(args), env)
		for i, host := range command.Job.Hosts {
			command.Job.Hosts[i].Name = strings.ToLower(host.Name) // Placement compares names in lower case.
		}
		return command, err
	}
}

func kinds() []kind {
	const secret = "0123456789abcdef0123456789abcdef\n"
	return []kind{
		{"Hydra", "a:2 binding=core user=ann\nb:3 ifhn=10.0.0.1\n", "A:2 BINDING=CORE USER=ann\nB:3 IFHN=10.0.0.1\n", job("-f f x")},
		{"Open MPI", "a slots=2 max_slots=4\nb slots = 3\n", "A SLOTS=2 MAX_SLOTS=4\nB Slots = 3\n", job("-f f x")},
		{"servers", "10.0.0.1:7000:0\n[fd00::1]:7000:1\n", "10.0.0.1:7000:0\n[FD00::1]:7000:1\n", job("-f f -secret-file s x")},
		{"PBS", "a\na\nb\n", "A\nA\nB\n", job("x", "PBS_NODEFILE=f")},
		{"SGE", "a 2 all.q@a UNDEFINED\nb 1 all.q@b 0,1\n", "A 2 ALL.Q@A UNDEFINED\nB 1 ALL.Q@B 0,1\n", job("x", "PE_HOSTFILE=f", "SGE_ROOT=/", "ARC=lx")},
		{"config", "-genv A é\n-n 2 \\\n x y\n-bind-to core z\n", "-GENV A é\n-NP 2 \\\n x y\n-BIND-TO CORE z\n", job("-configfile f")},
		{"secret", secret, secret, func() (any, error) { return trust.ReadSecret("f") }},
	}
}

func replacing(old, with string) func(kind) string {
	return func(k kind) string { return strings.ReplaceAll(k.clean, old, with) }
}

func around(before, after string) func(kind) string {
	return func(k kind) string { return before + k.clean + after }
}

func wide(order binary.AppendByteOrder, mark string) func(kind) string {
	return func(k kind) string {
		var encoded []byte
		for _, unit := range utf16.Encode([]rune(mark + strings.ReplaceAll(k.clean, "\n", "\r\n"))) {
			encoded = order.AppendUint16(encoded, unit)
		}
		return string(encoded)
	}
}

func TestEachVariationGivesTheCleanResultOrNamesTheCause(t *testing.T) {
	t.Chdir(t.TempDir())
	type refusals map[string]string // The key is a kind, or "" for all other kinds.
	for name, variation := range map[string]struct {
		of      func(kind) string
		refused refusals
	}{
		"CRLF":               {of: replacing("\n", "\r\n")},
		"CR":                 {of: replacing("\n", "\r")},
		"no last line feed":  {of: func(k kind) string { return strings.TrimSuffix(k.clean, "\n") }},
		"UTF-8 with a mark":  {of: around("\ufeff", "")},
		"UTF-16 of Windows":  {of: wide(binary.LittleEndian, "\ufeff")},
		"big-endian UTF-16":  {of: wide(binary.BigEndian, "\ufeff")},
		"tabs":               {of: replacing(" ", "\t")},
		"blanks at the ends": {of: replacing("\n", " \t\n  ")},
		"blank lines":        {of: around("\n \t\n", "\n\n")},
		"capitals":           {of: func(k kind) string { return k.upper }},

		"comments":              {around("# it's ours\n", "  # caf\xe9\n"), refusals{"secret": "one word and no comment"}},
		"no-break spaces":       {replacing(" ", "\u00a0"), refusals{"config": "f:1: U+00A0 is a no-break"}},
		"one at the end":        {around("", "\u00a0"), refusals{"config": "f:5: U+00A0 is a no-break"}},
		"UTF-16 without a mark": {wide(binary.LittleEndian, ""), refusals{"": "UTF-16 with a byte-order mark"}},
		"a second file's mark":  {around("", "\ufeffc\n"), refusals{"SGE": "f:3: ", "": `"\ufeffc" is not`, "config": "f:5: U+FEFF", "secret": "one word"}},
	} {
		for _, k := range kinds() {
			read := func(text string) (any, error) {
				if err := os.WriteFile("f", []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
				return k.read()
			}
			want, err := read(k.clean)
			if err != nil {
				t.Fatalf("%s: %v", k.name, err)
			}
			got, err := read(variation.of(k))
			if cause := cmp.Or(variation.refused[k.name], variation.refused[""]); cause == "" && (err != nil || !reflect.DeepEqual(got, want)) {
				t.Errorf("%s, %s: %v\n got %+v\nwant %+v", k.name, name, err, got, want)
			} else if !strings.Contains(fmt.Sprint(err), cause) {
				t.Errorf("%s, %s: got %v, want %s", k.name, name, err, cause)
			}
		}
	}
}
