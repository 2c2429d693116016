package packaging_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// installShare installs the manual pages and the completion, and returns the folder share.
func installShare(t *testing.T) string {
	t.Helper()
	prefix := t.TempDir()
	install := exec.Command(testenv.RequireTool(t, "make"), "-C", "..", "install-share", "PREFIX="+prefix, "BUILD="+t.TempDir())
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(prefix, "share")
}

func TestManualPagesAreWellFormed(t *testing.T) {
	mandoc, share := testenv.RequireTool(t, "mandoc"), installShare(t)
	for name, want := range map[string]string{
		"mpiexec": "-n, -np, -c N Run N ranks of this program.",
		"mpirun":  "HYDRA_CONFIG_FILE the default -configfile; without it, ~/.mpiexec.hydra.conf",
		"muster":  "-x NAME[=VALUE] Set a variable",
		"pmiserv": "-wait For get: wait until the key is there.",
	} {
		page := share + "/man/man1/" + name + ".1"
		if output, err := exec.Command(mandoc, "-Tlint", "-Wwarning", page).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", name, err, output)
		}
		output, err := exec.Command("sh", "-c", `"$0" -Tutf8 "$1" | sed 's/.\x08//g'`, mandoc, page).Output()
		if text := strings.Join(strings.Fields(string(output)), " "); err != nil || !strings.Contains(text, want) {
			t.Errorf("%s lacks %q (%v):\n%s", name, want, err, output)
		}
	}
}
