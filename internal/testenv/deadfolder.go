package testenv

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// DeadFolder makes a folder in which every look waits until its process is killed. It is a FUSE mount that nothing serves.
// It hands its undoing to cleanUp, and skips the test where it cannot mount.
func DeadFolder(t testing.TB, path string, cleanUp func(func())) {
	t.Helper()
	if !Isolated() {
		t.Skip("needs a mount namespace")
	}
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		t.Skipf("needs FUSE: %v", err)
	}
	cleanUp(func() {
		_ = device.Close()
		_ = unix.Unmount(path, unix.MNT_DETACH) // It fails only if the mount has.
	})
	if err := os.Mkdir(path, 0o755); err != nil {
		t.Fatal(err)
	}
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d", device.Fd(), os.Getuid(), os.Getgid())
	if err := unix.Mount("dead", path, "fuse", 0, options); err != nil {
		t.Skipf("needs to mount FUSE: %v", err)
	}
}
