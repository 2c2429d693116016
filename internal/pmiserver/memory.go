package pmiserver

import (
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/sys"
)

// sharedMemory keeps the segments of snapshots in sealed memfds. Where it cannot, clients ask the server for each key.
type sharedMemory struct {
	account *limits.Account
	log     hclog.Logger
}

func (m sharedMemory) Share(data []byte) (fd int, ok bool) {
	fd, err := m.share(data)
	if err != nil {
		m.log.Debug("cannot share a snapshot", "error", err)
	}
	return fd, err == nil
}

func (m sharedMemory) share(data []byte) (fd int, err error) {
	if err := m.account.Reserve(1, 1, 1); err != nil {
		return 0, err
	}
	fd, err = sys.SealedMemory("muster-snapshot", data)
	if err != nil {
		m.account.Release(1)
	}
	return fd, err
}

func (m sharedMemory) Unshare(fd int) {
	sys.Close(fd)
	m.account.Release(1)
}
