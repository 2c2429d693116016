package streams

import (
	"errors"

	"github.com/muster/muster/internal/msg"
)

// A Keyboard passes the keys of a pane to the terminal of one start of one rank.
type Keyboard struct {
	end       WriteEnd
	unwritten []byte
}

// NewKeyboard takes over the end.
func NewKeyboard(end WriteEnd) *Keyboard { return &Keyboard{end: end} }

// Press drops the keys and reports false if more than [msg.MaxUnreadKeys] would then wait.
func (k *Keyboard) Press(keys []byte) (hasRoom bool) {
	if len(k.unwritten)+len(keys) > msg.MaxUnreadKeys {
		return false
	}
	k.unwritten = append(k.unwritten, keys...)
	k.write()
	return true
}

func (k *Keyboard) write() {
	var ready func()
	for len(k.unwritten) > 0 {
		n, err := k.end.Write(k.unwritten)
		if errors.Is(err, ErrNotReady) {
			ready = k.write
			break
		}
		if n == 0 { // No process has the terminal open.
			n = len(k.unwritten)
		}
		k.unwritten = k.unwritten[n:]
	}
	_ = k.end.Await(ready) // If it fails, the next key brings another try.
}

// Close is the last call.
func (k *Keyboard) Close() { k.end.EndInput() }
