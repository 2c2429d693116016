package libpmi_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// A layering lists the files of src from the top layer down, without their extensions.
type layering []string

// readLayering reads the second column of the table in src/README.md.
func readLayering(t *testing.T) layering {
	var files layering
	for _, cell := range submatches(`(?m)^\|[^|]*\|([^|]*)\|`, readFile(t, "src/README.md")) {
		files = append(files, submatches("`(\\w+)`", cell)...)
	}
	return files
}

// checkUse fails the test if the file user is below the file used. Every cycle contains such a use.
func (l layering) checkUse(t *testing.T, user, used, what string) {
	t.Helper()
	if slices.Index(l, used) < slices.Index(l, user) {
		t.Errorf("%s uses %s, but src/README.md does not list %s after %s", user, what, used, user)
	}
}

// submatches returns the first group of each match of pattern.
func submatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

func TestTheLayersListEachFileOnce(t *testing.T) {
	sources, _ := filepath.Glob("src/*.[ch]")
	var files []string
	for _, source := range sources {
		files = append(files, stem(source))
	}
	slices.Sort(files)
	files = slices.Compact(files)
	if listed := slices.Sorted(slices.Values(readLayering(t))); !slices.Equal(listed, files) {
		t.Errorf("src/README.md lists %v, but src has %v", listed, files)
	}
}

func TestFilesIncludeOnlyDownwards(t *testing.T) {
	layers := readLayering(t)
	sources, _ := filepath.Glob("src/*.[ch]")
	for _, source := range sources {
		for _, header := range submatches(`(?m)^#include "(\w+\.h)"`, readFile(t, source)) {
			layers.checkUse(t, stem(source), stem(header), header)
		}
	}
}

func TestObjectsUseSymbolsOnlyDownwards(t *testing.T) {
	layers, nm, dir := readLayering(t), testenv.RequireTool(t, "nm"), built(t).dir
	sources, _ := filepath.Glob("src/*.c")
	definedIn, usedBy := map[string]string{}, map[string][]string{}
	for _, source := range sources {
		file := stem(source)
		for line := range strings.Lines(mustRun(t, nm, "-g", "-P", dir+"/libpmi/"+file+".o")) {
			fields := strings.Fields(line)
			symbol, kind := fields[0], fields[1]
			switch {
			case strings.HasPrefix(symbol, "_"): // It belongs to the compiler or a sanitizer.
			case kind == "U":
				usedBy[symbol] = append(usedBy[symbol], file)
			case kind == "T" || symbol == "session":
				definedIn[symbol] = file
			default:
				t.Errorf("%s shares the variable %s, through which a lower file could reach a higher one", file, symbol)
			}
		}
	}
	if definedIn["socket_send"] == "" || len(usedBy["socket_send"]) == 0 {
		t.Fatal("cannot read the output of nm")
	}
	for symbol, file := range definedIn {
		for _, user := range usedBy[symbol] {
			layers.checkUse(t, user, file, symbol)
		}
	}
}
