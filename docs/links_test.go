package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

var (
	localLink   = regexp.MustCompile(`\]\(([^:)#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkLeadsSomewhere(t *testing.T) { checkLinks(t, pages(t)) }

// An install has only some of the source tree's files.
func TestEveryLinkLeadsSomewhereOnceInstalled(t *testing.T) {
	prefix := t.TempDir()
	install := exec.Command(testenv.RequireTool(t, "make"), "-C", "..", "install-share", "PREFIX="+prefix, "BUILD="+t.TempDir())
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	var installed []string
	for _, page := range pages(t) {
		installed = append(installed, filepath.Join(prefix, "share/doc/muster/docs", page))
	}
	checkLinks(t, installed)
}

func checkLinks(t *testing.T, pages []string) {
	for _, page := range pages {
		for _, match := range localLink.FindAllStringSubmatch(read(t, page), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading %s", page, target, anchor)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "../README.md")
	for _, page := range pages(t) {
		if name := filepath.Join("docs", page); name != "README.md" && !strings.Contains(readme, "]("+name+")") {
			t.Errorf("the README has no link to %s", name)
		}
	}
}
