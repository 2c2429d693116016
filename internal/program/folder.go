package program

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Absolute returns the absolute name of a folder, or of the working directory for "". It keeps the symbolic links in the
// name, unless a .. after one leads elsewhere than it seems to. It may block.
func Absolute(dir string) string {
	full, _ := filepath.Abs(dir)
	if slices.Contains(strings.Split(dir, "/"), "..") {
		base := ""
		if !filepath.IsAbs(dir) {
			base, _ = unix.Getwd()
		}
		full, _ = filepath.EvalSymlinks(base + "/" + dir)
	}
	return cmp.Or(full, dir)
}

// within returns the name, from this process's working directory, of what is at path from within dir.
func within(dir, path string) string {
	if dir == "" || filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// allWithin is within for a list of folders such as PATH, in which an empty entry is the working directory.
func allWithin(dir, list string) []string {
	folders := filepath.SplitList(list)
	for i, folder := range folders {
		folders[i] = within(dir, folder)
	}
	return folders
}

// checkFolder says why a folder cannot be entered. "" is the working directory.
func checkFolder(dir string) error {
	if dir == "" {
		return nil
	}
	return unix.Access(dir+"/.", unix.X_OK)
}
