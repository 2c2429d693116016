package trust

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/shell"
)

// These are the permissions, as each class of a file's mode and each entry of its access control list has them.
const (
	mayRead   = 4
	maySearch = 1
)

// CheckPrivate refuses a secret file that other users can read. It leaves any other trouble to whoever reads the file.
func CheckPrivate(file string) error {
	absolute, _ := filepath.Abs(file) // This fails without a working directory, and then so does the next step.
	path, err := filepath.EvalSymlinks(absolute)
	if err != nil || !isExposed(path) {
		return nil
	}
	word := file
	if strings.HasPrefix(file, "-") {
		word = "./" + file
	}
	return fmt.Errorf("secret file %s: other users can read it; run: chmod 600 %s", file, shell.Word(word))
}

// isExposed takes an absolute path without symbolic links.
func isExposed(path string) bool {
	var file unix.Stat_t
	var mount unix.Statfs_t
	if unix.Stat(path, &file) != nil || unix.Statfs(path, &mount) != nil || file.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	// Kubernetes and systemd hand secrets over on read-only mounts of a service's own, with modes that it cannot change.
	if mount.Flags&unix.ST_RDONLY != 0 || !admitsOthers(path, mayRead) {
		return false
	}
	if file.Nlink > 1 { // The file's other name may be in any folder.
		return true
	}
	for folder := filepath.Dir(path); folder != "/"; folder = filepath.Dir(folder) {
		if !admitsOthers(folder, maySearch) {
			return false
		}
	}
	return true
}

// admitsOthers reports whether anyone but root, the owner and this process's user has a permission on a file.
func admitsOthers(path string, permission uint32) bool {
	var file unix.Stat_t
	if unix.Stat(path, &file) != nil {
		return false
	}
	if file.Mode&permission != 0 {
		return true
	}
	if file.Mode>>3&permission == 0 { // With an access control list, these bits are the most that any entry grants.
		return false
	}
	insiders := []uint32{0, file.Uid, uint32(os.Geteuid())}
	return slices.ContainsFunc(accessList(path), func(entry accessEntry) bool {
		if uint32(entry.Permissions)&permission == 0 {
			return false
		}
		switch entry.Tag {
		case namedUser:
			return !slices.Contains(insiders, entry.ID)
		case owningGroup:
			return !isPrivateGroup(file.Gid, insiders)
		case namedGroup:
			return !isPrivateGroup(entry.ID, insiders)
		}
		return false
	})
}

// An accessEntry is a posix_acl_xattr_entry of Linux.
type accessEntry struct {
	Tag, Permissions uint16
	ID               uint32
}

// These are the tags of the entries that the group's bits of a mode stand for.
const (
	namedUser   = 2
	owningGroup = 4
	namedGroup  = 8
)

// accessList gives a file that has no list the one that its mode amounts to.
func accessList(path string) []accessEntry {
	const headerSize, largestAttribute = 4, 64 << 10
	attribute := make([]byte, largestAttribute)
	size, err := unix.Getxattr(path, "system.posix_acl_access", attribute)
	if err != nil || size < headerSize {
		return []accessEntry{{Tag: owningGroup, Permissions: mayRead | maySearch}}
	}
	entries := make([]accessEntry, (size-headerSize)/binary.Size(accessEntry{}))
	_, _ = binary.Decode(attribute[headerSize:size], binary.LittleEndian, entries) // This cannot fail, since the entries have been counted.
	return entries
}

// isPrivateGroup reports whether a group is named after one of the users, as Debian and Red Hat make one for each, and has
// no other member. Any other group may have members that only a directory service knows of.
func isPrivateGroup(gid uint32, users []uint32) bool {
	var names []string
	for _, uid := range users {
		if account, err := user.LookupId(strconv.Itoa(int(uid))); err == nil {
			names = append(names, account.Username)
		}
	}
	isStranger := func(name string) bool { return name != "" && !slices.Contains(names, name) }
	groups, _ := os.ReadFile("/etc/group") // Package os/user cannot list a group's members.
	for line := range strings.Lines(string(groups)) {
		const name, id, members = 0, 2, 3
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > members && fields[id] == strconv.Itoa(int(gid)) {
			return !isStranger(fields[name]) && !slices.ContainsFunc(strings.Split(fields[members], ","), isStranger)
		}
	}
	return false
}
