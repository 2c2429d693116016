package node

import "github.com/muster/muster/internal/sys"

// sharedMemory keeps the segments of snapshots in sealed memfds. Where it cannot, clients ask the server for each key.
type sharedMemory struct{ *Node }

func (m sharedMemory) Share(data []byte) (fd int, ok bool) {
	err := m.descriptors.reserve(1, 1, 1)
	if err == nil {
		if fd, err = sys.SealedMemory("muster-snapshot", data); err != nil {
			m.descriptors.release(1)
		}
	}
	if err != nil {
		m.log.Debug("cannot share a snapshot", "error", err)
	}
	return fd, err == nil
}

func (m sharedMemory) Unshare(fd int) {
	sys.Close(fd)
	m.descriptors.release(1)
}
