package sys

import (
	"cmp"
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// KeepAlive has the kernel probe an idle TCP connection, and give up on probes and data alike after timeout. The peer's
// kernel answers, so a process that is stopped or busy is not taken for dead, unless it leaves its receive buffer full
// for that long. A listener's connections inherit these settings.
func KeepAlive(socket syscall.RawConn, timeout time.Duration) error {
	probe := min(max(int(timeout.Seconds())/6, 1), 3600)
	_, err := onRaw(socket, func(fd int) (struct{}, error) {
		return struct{}{}, cmp.Or(
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
			unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, probe),
			unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, probe),
			unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds())))
	})
	return err
}

// BytesReceived returns how much has come in on a TCP connection, whether or not it has been read.
func BytesReceived(conn syscall.Conn) (uint64, error) {
	return OnDescriptor(conn, func(fd int) (uint64, error) {
		info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		return info.Bytes_received, err
	})
}

// Peek waits for a connection's next byte, and leaves it unread.
func Peek(conn syscall.Conn) (byte, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var next [1]byte
	var count int
	err = raw.Read(func(fd uintptr) (done bool) {
		var err error
		count, _, err = unix.Recvfrom(int(fd), next[:], unix.MSG_PEEK)
		return err != unix.EAGAIN
	})
	if err == nil && count <= 0 {
		err = io.EOF
	}
	return next[0], err
}

// OnDescriptor lends the descriptor of a connection or a file to ask. Unlike os.File's Fd, it leaves its mode alone.
func OnDescriptor[T any](conn syscall.Conn, ask func(fd int) (T, error)) (answer T, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return answer, err
	}
	return onRaw(raw, ask)
}

func onRaw[T any](raw syscall.RawConn, ask func(fd int) (T, error)) (answer T, err error) {
	controlErr := raw.Control(func(fd uintptr) { answer, err = ask(int(fd)) })
	return answer, cmp.Or(controlErr, err)
}
