package pmi

import (
	"context"
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A socket is a connected descriptor on which every wait can be cancelled.
//
// The runtime's poller would need O_NONBLOCK. That flag is shared with the script that started us and the next program
// that it runs, and we could not take it back after a crash. So each call is non-blocking by itself, and waits in poll.
type socket int

// send writes some of data. Its error is the context's or the connection's.
func (s socket) send(ctx context.Context, data []byte) (int, error) {
	for {
		n, err := unix.SendmsgN(int(s), data, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
		if !mustRetry(err) {
			return n, socketError("send", err)
		}
		if err := s.await(ctx, unix.POLLOUT); err != nil {
			return 0, err
		}
	}
}

// receive reads at least one byte, and appends the descriptors that came with it to *descriptors. If that is nil, or
// holds more than a snapshot can have, the kernel closes them instead.
func (s socket) receive(ctx context.Context, buffer []byte, descriptors *[]int) (int, error) {
	var control []byte
	if descriptors != nil && len(*descriptors) <= maxSegments {
		const descriptorSize = 4
		// There is room for one more than the limit, so that an excess shows.
		control = make([]byte, unix.CmsgSpace((maxSegments+1)*descriptorSize))
	}
	for {
		if err := s.await(ctx, unix.POLLIN); err != nil {
			return 0, err
		}
		n, controlLength, _, _, err := unix.Recvmsg(int(s), buffer, control, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
		if err == nil && controlLength > 0 {
			*descriptors = appendRights(*descriptors, control[:controlLength])
		}
		switch {
		case mustRetry(err):
		case err != nil:
			return 0, socketError("recv", err)
		case n == 0:
			return 0, errServerGone
		default:
			return n, nil
		}
	}
}

func appendRights(descriptors []int, control []byte) []int {
	messages, _ := unix.ParseSocketControlMessage(control) // The kernel wrote them, so they parse.
	for _, message := range messages {
		rights, _ := unix.ParseUnixRights(&message) // A message of another kind gives none.
		descriptors = append(descriptors, rights...)
	}
	return descriptors
}

func closeAll(descriptors []int) {
	for _, fd := range descriptors {
		unix.Close(fd)
	}
}

var errServerGone = errors.New("the server has closed the connection")

func socketError(call string, err error) error {
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		return errServerGone
	}
	return os.NewSyscallError(call, err)
}

func mustRetry(err error) bool {
	return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR)
}

// await returns when the socket may be ready, or with an error when ctx has ended.
func (s socket) await(ctx context.Context, events int16) error {
	// Most replies come within this time, which spares them the cost of an eventfd.
	const briefMilliseconds = 5
	watched := []unix.PollFd{{Fd: int32(s), Events: events}}
	if n, _ := unix.Poll(watched, briefMilliseconds); n > 0 && ctx.Err() == nil {
		return nil
	}

	wakeup, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return ctx.Err() // Without a spare descriptor, the caller's loop makes do with brief waits.
	}
	defer unix.Close(wakeup)
	written := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_, _ = unix.Write(wakeup, binary.NativeEndian.AppendUint64(nil, 1)) // It cannot fail on a new eventfd.
		close(written)
	})
	_, err = unix.Poll(append(watched, unix.PollFd{Fd: int32(wakeup), Events: unix.POLLIN}), -1)
	if stopped := stop(); !stopped {
		<-written // Otherwise the write might hit the next owner of the descriptor's number.
		return ctx.Err()
	}
	if mustRetry(err) {
		return nil
	}
	return os.NewSyscallError("poll", err)
}
