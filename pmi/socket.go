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
			return n, lost("send", err)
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
		control = make([]byte, unix.CmsgSpace((maxSegments+1)*descriptorSize)) // so that too many do not pass for enough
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
			return 0, lost("recv", err)
		case n == 0:
			return 0, errServerGone
		default:
			return n, nil
		}
	}
}

func appendRights(descriptors []int, control []byte) []int {
	messages, _ := unix.ParseSocketControlMessage(control) // the kernel wrote them
	for _, message := range messages {
		rights, _ := unix.ParseUnixRights(&message) // none in a message of another kind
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

func lost(call string, err error) error {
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
	// Most replies come within this time, which spares them the cost of an alarm.
	const briefMilliseconds = 5
	watched := []unix.PollFd{{Fd: int32(s), Events: events}}
	if n, _ := unix.Poll(watched, briefMilliseconds); n > 0 && ctx.Err() == nil {
		return nil
	}

	alarm, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return ctx.Err() // out of descriptors: the caller's loop makes do with brief waits
	}
	defer unix.Close(alarm)
	rung := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_, _ = unix.Write(alarm, binary.NativeEndian.AppendUint64(nil, 1)) // cannot fail on a new eventfd
		close(rung)
	})
	_, err = unix.Poll(append(watched, unix.PollFd{Fd: int32(alarm), Events: unix.POLLIN}), -1)
	if !stop() {
		<-rung // or the write might hit the next owner of that number
		return ctx.Err()
	}
	if mustRetry(err) {
		return nil
	}
	return os.NewSyscallError("poll", err)
}
