package soak

import (
	"context"
	"io"
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

// A wire passes one host's TCP connections on, until it is cut.
type wire struct {
	listener net.Listener
	used     chan struct{} // closed at the first connection

	mutex   sync.Mutex
	sockets []*net.TCPConn
	isCut   bool
}

func newWire(to string) *wire { return newWireAt("127.0.0.1", to) }

// newWireAt turns Go's keep-alive off, since its probes would be signs of life.
func newWireAt(host, to string) *wire {
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false) // it takes no filter
	w := &wire{listener: must(config.Listen(context.Background(), "tcp", host+":0")), used: make(chan struct{})}
	go func() {
		markUsed := sync.OnceFunc(func() { close(w.used) })
		for {
			near, err := w.listener.Accept()
			if err != nil {
				return
			}
			w.join(near.(*net.TCPConn), must((&net.Dialer{KeepAlive: -1}).Dial("tcp", to)).(*net.TCPConn))
			markUsed()
		}
	}()
	return w
}

func (w *wire) address() *net.TCPAddr { return w.listener.Addr().(*net.TCPAddr) }

func (w *wire) join(near, far *net.TCPConn) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.isCut {
		near.Close()
		far.Close()
		return
	}
	w.sockets = append(w.sockets, near, far)
	pass := func(to, from *net.TCPConn) {
		_, _ = io.Copy(to, from) // however it ends, the other side is to see an end
		_ = to.CloseWrite()
	}
	go pass(near, far)
	go pass(far, near)
}

// cut takes no more connections, and does that to each socket.
func (w *wire) cut(how func(*net.TCPConn)) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.cutWhileLocked(how)
}

func (w *wire) cutWhileLocked(how func(*net.TCPConn)) {
	w.isCut = true
	w.listener.Close()
	for _, socket := range w.sockets {
		how(socket)
	}
}

// silence does nothing to a wire that is cut already, whose sockets may be closed.
func (w *wire) silence() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if !w.isCut {
		w.cutWhileLocked(deafen)
	}
}

func hangUp(socket *net.TCPConn) { socket.Close() }

func reset(socket *net.TCPConn) {
	_ = socket.SetLinger(0) // an earlier cut may have closed it
	socket.Close()
}

// deafen has the kernel drop every packet for a socket. Merely not to read would leave it answering keep-alive probes.
// Some kernels let only root put a filter on a TCP socket.
func deafen(socket *net.TCPConn) {
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	check(must(socket.SyscallConn()).Control(func(fd uintptr) {
		check(unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll))
	}))
}
