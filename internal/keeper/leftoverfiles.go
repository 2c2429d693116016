package keeper

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// leftoverFiles has the patterns of the files that ranks leave when they are killed. The keeper and its node each have a
// copy, so that whichever outlives the other removes them.
type leftoverFiles struct {
	mutex    sync.Mutex
	patterns map[string]bool
}

// set says whether removeAll is to remove what matches a pattern.
func (l *leftoverFiles) set(pattern string, atEnd bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.patterns == nil {
		l.patterns = map[string]bool{}
	}
	if atEnd {
		l.patterns[pattern] = true
	} else {
		delete(l.patterns, pattern)
	}
}

func (l *leftoverFiles) removeAll() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for pattern := range l.patterns {
		removeMatching(pattern)
	}
	clear(l.patterns)
}

func removeMatching(pattern string) {
	files, _ := filepath.Glob(pattern) // fails only for a malformed pattern
	for _, file := range files {
		_ = os.RemoveAll(file) // another node on this machine may have been quicker
	}
}

// Literal returns the pattern for [Keeper.Remove] that matches just that path.
func Literal(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path)
}
