package hostlist

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/spec"
)

var safeWord = regexp.MustCompile(`^(|[\w.:\[][\w.:%@\]-]*)$`)

// checkOutcome wants hosts that a command can be given, or one line that starts with the name of their source.
func checkOutcome(t *testing.T, source string, hosts []spec.Host, err error) {
	t.Helper()
	if err != nil {
		if said := err.Error(); !strings.HasPrefix(said, source) || len(said) > 2000 || strings.ContainsAny(said, "\n\r\x1b") {
			t.Errorf("the error %q is not one short line about %s", said, source)
		}
		return
	}
	if len(hosts) > maxEntries {
		t.Errorf("%d entries", len(hosts))
	}
	for _, host := range hosts[:min(len(hosts), 100)] { // The rest of a range differs only in digits.
		if host.Name == "" || host.Slots < 1 || !safeWord.MatchString(host.Name) || !safeWord.MatchString(host.User) || !safeWord.MatchString(host.Address) {
			t.Errorf("unsafe: %+v", host)
		}
	}
}

func FuzzListsAndFiles(f *testing.F) {
	f.Add("u@n[08-10,3]x:2,[::1]:7000:0,a,a")
	f.Add("u@n[08-10,3]x:2,[::1]:7000:0\r\nfe80::1%lo slots = 2 user=v ifhn=[::2] # c\n\na max_slots=3 binding=core")
	f.Fuzz(func(t *testing.T, text string) {
		listed, listErr := Parse(text)
		checkOutcome(t, "", listed, listErr)
		filed, fileErr := parseLines("f", text, File{}.addLine)
		checkOutcome(t, "f:", filed, fileErr)
		if len(filed) > 1000 {
			return
		}
		if listErr == nil && len(strings.Fields(text)) == 1 && show(filed, fileErr) != show(listed, nil) {
			t.Errorf("as a list it is %s, and as a file %s", show(listed, nil), show(filed, fileErr))
		}
		if fileErr == nil {
			if again := show(parseLines("f", asFile(filed), File{}.addLine)); again != show(filed, nil) {
				t.Errorf("%s came back from %q as %s", show(filed, nil), asFile(filed), again)
			}
		}
	})
}

func asFile(hosts []spec.Host) string {
	var text strings.Builder
	for _, host := range hosts {
		if host.Server != "" {
			fmt.Fprintf(&text, "%s:%d\n", host.Server, host.Placement.CPULists[0][0])
			continue
		}
		line := strings.TrimPrefix(host.User+"@"+host.Name, "@") + strings.TrimSuffix(" ifhn="+host.Address, " ifhn=")
		for left := host.Slots; left > 0; left -= spec.MaxRanks { // Neighbours add up to more than one entry may have.
			fmt.Fprintf(&text, "%s slots=%d\n", line, min(left, spec.MaxRanks))
		}
	}
	return text.String()
}

// FuzzAllocations gives each scheduler the text: as the value of its variable, or in the file that this names.
func FuzzAllocations(f *testing.F) {
	f.Add("n[1-3],b", "2,1(x3)")
	f.Add("a 4 b 2", "1")
	f.Add("a 2 all.q@a UNDEFINED\nb 1 all.q@b <NULL>\n", "(x")
	f.Add("\xff\xfea\x00\n\x00a\x00\n\x00", "0")
	file := filepath.Join(f.TempDir(), "hosts")
	f.Fuzz(func(t *testing.T, text, tasks string) {
		write(t, file, text)
		env := spec.Env{"SLURM_JOB_NODELIST=" + text, slurmTasks + "=" + tasks, "LSB_MCPU_HOSTS=" + text, "PE_HOSTFILE=" + file, "PBS_NODEFILE=" + file}
		for _, scheduler := range Schedulers() {
			hosts, err := scheduler.Hosts(env)
			checkOutcome(t, strings.Fields(scheduler.Variables[0])[0], hosts, err)
			if (len(hosts) == 0) == (err == nil) {
				t.Errorf("%s gives %d hosts, and %v", scheduler.Name, len(hosts), err)
			}
		}
	})
}
