package transport

import (
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A tcp link reads small things through a buffer, so that a short message and its frame take one system call.
type tcp struct {
	watch
	buffer   [4 << 10]byte
	unread   []byte // of buffer
	mayHave  bool   // The socket may have input.
	isFull   bool
	awaitsIt bool // The poller waits for room.
}

// newTCP avoids BBR, which some systems make the default for the sake of distant clients. It paces each long message, and so halves
// the bandwidth between ranks. Reno is what any user may choose. Any other default is taken to be the cluster's own choice.
func newTCP(w watch) *tcp {
	if name, _ := unix.GetsockoptString(w.socket, unix.IPPROTO_TCP, unix.TCP_CONGESTION); strings.HasPrefix(name, "bbr") {
		_ = unix.SetsockoptString(w.socket, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // The link works either way.
	}
	return &tcp{watch: w}
}

func (t *tcp) Write(head, body []byte) int {
	n := send(t.socket, head, body)
	t.isFull = n < len(head)+len(body)
	return n
}

func (t *tcp) Read(into []byte) (n int, err error) {
	if len(t.unread) == 0 && len(into) >= len(t.buffer) {
		n, err = receive(t.socket, into)
		t.mayHave = n > 0
		return n, err
	}
	if len(t.unread) == 0 {
		n, err = receive(t.socket, t.buffer[:])
		t.unread, t.mayHave = t.buffer[:n], n == len(t.buffer)
	}
	n = copy(into, t.unread)
	t.unread = t.unread[n:]
	return n, err
}

func (t *tcp) Peek(int) []byte    { return t.unread }
func (t *tcp) Discard(length int) { t.unread = t.unread[length:] }

func (t *tcp) IsReady() bool { return len(t.unread) > 0 || t.mayHave || t.isFull }

func (t *tcp) Arm() {
	if t.isFull != t.awaitsIt {
		t.awaitsIt = t.isFull
		t.awaitRoom(t.isFull)
	}
}

func (t *tcp) Woken()          { t.mayHave = true }
func (*tcp) NeedsPoller() bool { return true }
func (t *tcp) Close()          { t.close() }

// send and receive never wait, so they go without the runtime's care for a call that might. That saves a tenth of a short
// message's time, and the wrappers of package unix would allocate.

// send returns how much the socket has taken. An error shows itself to the next receive, as itself or as the end.
func send(socket int, head, body []byte) int {
	parts := [2]unix.Iovec{{Base: unsafe.SliceData(head)}, {Base: unsafe.SliceData(body)}}
	parts[0].SetLen(len(head))
	parts[1].SetLen(len(body))
	message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(socket), uintptr(unsafe.Pointer(&message)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	if errno != 0 {
		return 0
	}
	return int(n)
}

func receive(socket int, into []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(socket), uintptr(unsafe.Pointer(&into[0])), uintptr(len(into)), unix.MSG_DONTWAIT, 0, 0)
	switch {
	case errno == unix.EAGAIN || errno == unix.EINTR:
		return 0, nil
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, errEnded
	}
	return int(n), nil
}
