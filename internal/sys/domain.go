package sys

import (
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
)

// MemoryDomain returns a text that is the same for two processes exactly if MPI can share memory between them: they run
// under one boot of one kernel, see each other's System V objects and process ids, and have one /dev/shm.
func (s System) MemoryDomain() string {
	ipc, _ := fs.ReadLink(s.FS, "proc/self/ns/ipc") // a kernel without such namespaces has one of each
	pids, _ := fs.ReadLink(s.FS, "proc/self/ns/pid")
	var shm unix.Stat_t
	_ = unix.Stat("/dev/shm", &shm)
	return fmt.Sprint(s.text("proc/sys/kernel/random/boot_id"), " ", ipc, " ", pids, " ", shm.Dev, shm.Ino)
}
