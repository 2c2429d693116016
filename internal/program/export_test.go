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
