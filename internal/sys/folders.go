package sys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// ScratchFolder returns a folder for files that this process shares with others of its host. A container may have its own
// /dev/shm, its own /tmp or both, so it is the first of the two that they all see and can write to. If there is none, the
// folder is only this process's.
func ScratchFolder(pids ...int) (folder string, isShared bool) {
	temporary, _ := filepath.Abs(os.TempDir()) // without a working directory, it fails the next step
	folders := slices.DeleteFunc([]string{"/dev/shm", temporary}, func(folder string) bool { return unix.Access(folder, unix.W_OK) != nil })
	for _, folder := range folders {
		if !slices.ContainsFunc(pids, func(pid int) bool { return lacks(pid, folder) }) {
			return folder, true
		}
	}
	return append(folders, temporary)[0], false
}

// lacks reports whether a process is known to have no such folder, another one of that name, or only a read-only view of it.
func lacks(pid int, folder string) bool {
	root := fmt.Sprintf("/proc/%d/root", pid)
	if _, err := os.Stat(root); err != nil { // it has gone, or is another user's
		return false
	}
	return !SeesSameFile(pid, folder) || unix.Access(root+folder, unix.W_OK) != nil
}

// SeesSameFile reports whether an absolute path leads to the same file for a process, which may be in a container, as for this one.
func SeesSameFile(pid int, path string) bool {
	ours, ourErr := os.Stat(path)
	theirs, theirErr := os.Stat(fmt.Sprintf("/proc/%d/root%s", pid, path))
	return ourErr == nil && theirErr == nil && os.SameFile(ours, theirs)
}

// MakePrivateFolder makes a folder that only this user can enter. It accepts one that exists and is just that.
func MakePrivateFolder(folder string) error {
	err := os.Mkdir(folder, 0o700)
	var stat unix.Stat_t
	if errors.Is(err, fs.ErrExist) && unix.Lstat(folder, &stat) == nil && stat.Mode == unix.S_IFDIR|0o700 && int(stat.Uid) == os.Geteuid() {
		return nil
	}
	return err
}

// CheckWritable returns why this process cannot write to a file or folder, or nil if it can.
func CheckWritable(path string) error { return unix.Access(path, unix.W_OK) }

// IsTrustedFile reports whether a file exists, and no stranger has made a part of its path in a sticky folder. For a copy
// of Muster in /tmp/muster-UID, anyone can make ../libexec. Root, this user and the installer are not strangers.
func IsTrustedFile(path string, installer uint32) bool {
	var entry, folder unix.Stat_t
	if unix.Stat(path, &entry) != nil {
		return false
	}
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if unix.Lstat(path, &entry) != nil || unix.Stat(filepath.Dir(path), &folder) != nil {
			return false
		}
		if folder.Mode&unix.S_ISVTX != 0 && entry.Uid != 0 && entry.Uid != installer && int(entry.Uid) != os.Geteuid() {
			return false
		}
	}
	return true
}
