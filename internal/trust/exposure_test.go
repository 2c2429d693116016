package trust_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/internal/trust"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// secretInOpenFolder returns a secret file with that mode, in a folder that every user can reach.
func secretInOpenFolder(t *testing.T, mode os.FileMode) string {
	folder, err := os.MkdirTemp("/tmp", "muster-test-") //nolint:usetesting // TMPDIR may be closed to other users
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(folder)) })
	file := filepath.Join(folder, "it's secret")
	must(t, os.WriteFile(file, []byte(trust.NewSecretText()), 0o600))
	must(t, os.Chmod(file, mode))
	must(t, os.Chmod(folder, 0o755))
	return file
}

func wantRefused(t *testing.T, file string, refused bool) {
	t.Helper()
	if _, err := trust.ReadSecret(file); (err != nil) != refused || (refused && !strings.Contains(err.Error(), "chmod 600 ")) {
		t.Errorf("got the error %v; want a refusal: %v", err, refused)
	}
}

func TestSecretThatOthersCanReadIsRefusedWithItsRemedy(t *testing.T) {
	file := secretInOpenFolder(t, 0o604)
	_, err := trust.ReadSecret(file)
	if want := "chmod 600 '" + filepath.Dir(file) + `/it'\''s secret'`; err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v, want it to end in %s", err, want)
	}
	wantRefused(t, secretInOpenFolder(t, 0o600), false)
}

func TestClosedFolderHidesOnlyWhatIsReallyInIt(t *testing.T) {
	hidden, open := secretInOpenFolder(t, 0o644), secretInOpenFolder(t, 0o644)
	must(t, os.Chmod(filepath.Dir(hidden), 0o700))
	wantRefused(t, hidden, false)
	must(t, os.Symlink(open, hidden+".link"))
	wantRefused(t, hidden+".link", true)
	must(t, os.Link(hidden, open+".twin"))
	wantRefused(t, hidden, true)
}

func requireRoot(t *testing.T) {
	if os.Geteuid() != 0 || !testenv.Isolated() {
		t.Skip("needs root and namespaces, for groups and mounts")
	}
}

func TestGroupCountsOnlyIfItMayHaveOtherMembers(t *testing.T) {
	requireRoot(t)
	for groups, refused := range map[string]bool{"root:x:0:\n": false, "root:x:0:guest\n": true, "staff:x:0:\n": true, "": true} {
		file := secretInOpenFolder(t, 0o640)
		must(t, os.WriteFile(file+".groups", []byte(groups), 0o644))
		must(t, unix.Mount(file+".groups", "/etc/group", "", unix.MS_BIND, ""))
		wantRefused(t, file, refused)
		must(t, unix.Unmount("/etc/group", 0))
	}
}

func TestAccessControlListCounts(t *testing.T) {
	type entry struct {
		tag, permissions uint16
		id               uint32
	}
	const owner, namedUser, group, mask, others = 1, 2, 4, 0x10, 0x20
	for reader, refused := range map[uint32]bool{uint32(os.Geteuid()): false, 4321: true} {
		file := secretInOpenFolder(t, 0o600)
		list, err := binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian,
			[]entry{{owner, 6, 0}, {namedUser, 4, reader}, {group, 0, 0}, {mask, 4, 0}, {others, 0, 0}})
		must(t, err)
		if err := unix.Setxattr(file, "system.posix_acl_access", list, 0); err != nil {
			t.Skipf("cannot set an access control list here: %v", err)
		}
		wantRefused(t, file, refused)
	}
}

func TestSecretOnAReadOnlyMountIsGood(t *testing.T) {
	requireRoot(t)
	file := secretInOpenFolder(t, 0o644)
	must(t, unix.Mount(file, file, "", unix.MS_BIND, ""))
	defer func() { must(t, unix.Unmount(file, 0)) }()
	wantRefused(t, file, true)
	must(t, unix.Mount("", file, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""))
	wantRefused(t, file, false)
}
