package ioloop

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block, so they do not tell Go's scheduler. Telling it lets its monitor thread take the processor
// away in mid-call, which costs two context switches on a busy host; the wire rows of the benchmark show it.

// Read reads from a descriptor that is in non-blocking mode, at less cost than [unix.Read].
func Read(fd int, buffer []byte) (int, error) {
	return result(unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer))))
}

func write(fd int, data []byte) (int, error) {
	return result(unix.RawSyscall(unix.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data))))
}

func receive(socket int, buffer []byte, flags int) (int, error) {
	return result(unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(buffer))),
		uintptr(len(buffer)), uintptr(flags|unix.MSG_DONTWAIT), 0, 0))
}

func send(socket int, data []byte) (int, error) {
	return result(unix.RawSyscall6(unix.SYS_SENDTO, uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(data))),
		uintptr(len(data)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0))
}

// poll returns the events that are ready now.
func poll(epoll int, events []unix.EpollEvent) (int, error) {
	return result(unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0))
}

func result(n, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
