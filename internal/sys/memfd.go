package sys

import (
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// SealedMemory returns the descriptor of a file in memory that holds data, and that nobody can change.
func SealedMemory(name string, data []byte) (int, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, err
	}
	for err == nil && len(data) > 0 {
		var n int
		n, err = unix.Write(fd, data)
		data = data[max(n, 0):]
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		Close(fd)
		return -1, err
	}
	return fd, nil
}

// RunFromMemory has a command run the given program, which is in no folder, in place of its Path. The command must have
// no ExtraFiles. The caller closes the returned file once the command has started.
func RunFromMemory(command *exec.Cmd, program []byte) (*os.File, error) {
	name := command.Args[0]
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	writable := os.NewFile(uintptr(fd), name)
	defer writable.Close() // a file that is open for writing cannot be run
	if _, err := writable.Write(program); err != nil {
		return nil, err
	}
	readable, err := os.Open(fmt.Sprint("/proc/self/fd/", fd))
	if err != nil {
		return nil, err
	}
	command.ExtraFiles = []*os.File{readable}
	command.Path = "/proc/self/fd/3" // the first of ExtraFiles
	return readable, nil
}
