package node

import (
	"golang.org/x/sys/unix"
)

// sharedMemory keeps the segments of snapshots in sealed memfds. Where it cannot, clients ask the server for each key.
type sharedMemory struct{ *Node }

func (m sharedMemory) Share(data []byte) (fd int, ok bool) {
	err := m.descriptors.reserve(1, 1, 1)
	if err == nil {
		if fd, err = seal(data); err != nil {
			m.descriptors.release(1)
		}
	}
	if err != nil {
		m.log.Debug("cannot share a snapshot", "error", err)
	}
	return fd, err == nil
}

func (m sharedMemory) Unshare(fd int) {
	_ = unix.Close(fd)
	m.descriptors.release(1)
}

func seal(data []byte) (int, error) {
	fd, err := unix.MemfdCreate("muster-snapshot", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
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
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}
