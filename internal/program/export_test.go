package program

import "testing"

// WithoutSystemFolders hides what the machine has installed from a test.
func WithoutSystemFolders(t *testing.T) {
	t.Helper()
	saved := systemFolders
	t.Cleanup(func() { systemFolders = saved })
	systemFolders = func() []string { return nil }
}

// Inspect lets a test look at a program without the search for it.
var Inspect = inspect

// Linking returns the least ELF file that needs a library, and looks for it beside itself.
func Linking(library string) string { return string(linking(library)) }
