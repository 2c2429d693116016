package tcplink

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/muster/muster/internal/link"
)

// Welcome is the listening end's first message to a client that it lets in. Any other client gets [Refused].
type Welcome struct{}

// Refused ends a request that cannot be granted.
type Refused struct {
	Cause string
}

// Await reads the listening end's reply, which is to be a T. A refusal is an error.
func Await[T any](l *link.Link) (reply T, err error) {
	message, err := l.Read(link.NewTypes(reply, Refused{}))
	if err != nil {
		return reply, err
	}
	switch message := message.(type) {
	case Refused:
		return reply, errors.New(message.Cause)
	case T:
		return message, nil
	}
	return reply, fmt.Errorf("the server sent a %T, not a %T", message, reply)
}

// Refuse turns a client away, and waits a while for it to close first, since a reset could lose the cause. It is for a
// connection that has a secret. The caller then closes the socket.
func (c Connection) Refuse(cause string) {
	const patience = 5 * time.Second
	_ = c.Socket.SetDeadline(time.Now().Add(patience)) // If this fails, so does the write.
	if err := c.Write(Refused{Cause: cause}); err == nil {
		_, _ = io.Copy(io.Discard, c.Stream)
	}
}
