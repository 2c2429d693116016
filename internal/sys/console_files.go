package sys

import (
	"os"

	"golang.org/x/sys/unix"
)

// A FileID tells one file from another, whatever their names. The zero value is no file.
type FileID struct {
	device, inode uint64
	IsSpecial     bool // It is a pipe, a socket or a device.
}

func fileIDFrom(stat *unix.Stat_t) FileID {
	kind := stat.Mode & unix.S_IFMT
	return FileID{stat.Dev, stat.Ino, kind != unix.S_IFREG && kind != unix.S_IFDIR}
}

// IsSame reports whether both are one file.
func (id FileID) IsSame(other FileID) bool { return id == other && id != FileID{} }

// FileIDOf identifies an open file. It can block on a shared folder.
func FileIDOf(fd int) FileID {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return FileID{}
	}
	return fileIDFrom(&stat)
}

// FileIDAt identifies the file that a name leads to. It can block on a shared folder.
func FileIDAt(name string) FileID {
	var stat unix.Stat_t
	if unix.Stat(name, &stat) != nil {
		return FileID{}
	}
	return fileIDFrom(&stat)
}

// IsNull reports whether an open file is /dev/null. It can block on a shared folder.
func IsNull(fd int) bool { return FileIDOf(fd).IsSame(FileIDAt(os.DevNull)) }

// OpenToAppend opens a file for writing at its end, makes it if there is none, and empties it on request. It blocks on a
// named pipe until that has a reader.
func OpenToAppend(name string, empty bool) (int, error) {
	flags := unix.O_WRONLY | unix.O_CREAT | unix.O_APPEND | unix.O_CLOEXEC | unix.O_NOCTTY
	if empty {
		flags |= unix.O_TRUNC
	}
	return unix.Open(name, flags, 0o666)
}

// AwaitReadable blocks until a read would not, or until a signal or an error comes. The read then meets any error again.
func AwaitReadable(fd int) { awaitEvents(fd, unix.POLLIN) }

// AwaitWritable is [AwaitReadable] for a write.
func AwaitWritable(fd int) { awaitEvents(fd, unix.POLLOUT) }

func awaitEvents(fd int, events int16) {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, -1)
}

// WidenPipe has a pipe hold at least size bytes. It does nothing to a file that is no pipe, or if the user's quota of
// pipe memory is used up.
func WidenPipe(fd, size int) {
	if now, err := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0); err == nil && now < size {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size)
	}
}
