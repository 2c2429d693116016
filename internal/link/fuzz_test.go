package link

import (
	"bytes"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/muster/muster/internal/msg"
)

// readStream returns the messages of a peer that has sent that, and what ended them.
func readStream(from io.Reader) (messages []any, err error) {
	l, err := Open(struct {
		io.Reader
		io.Writer
		io.Closer
	}{from, io.Discard, nil})
	for err == nil {
		var message any
		message, err = l.Read(testTypes)
		if err == nil {
			messages = append(messages, message)
		}
	}
	return messages, err
}

func FuzzStream(f *testing.F) {
	for _, message := range examples() {
		data := bytes.NewBufferString(greeting)
		encode(data, "", message)
		f.Add(data.String())
	}
	parted := bytes.NewBufferString(greeting)
	encode(parted, sharedMark, msg.Mapped{Map: "shared"})
	encode(parted, restMark, msg.Mapped{})
	encode(parted, restMark, msg.Launch{})
	f.Add(parted.String())
	f.Add("MUSTER LINK 9\x1b9\n")
	f.Add(greeting + "\x7f\xff\xff\xffPing\x00")
	f.Fuzz(func(t *testing.T, stream string) {
		messages, err := readStream(strings.NewReader(stream))
		if len(messages) > 0 && !strings.HasPrefix(stream, greeting) {
			t.Errorf("a stranger's %+v was read", messages)
		}
		if len(err.Error()) > 1000+4*len(stream) {
			t.Errorf("the error is %q", err)
		}
		parted, partedErr := readStream(iotest.HalfReader(strings.NewReader(stream)))
		if !reflect.DeepEqual(parted, messages) || partedErr.Error() != err.Error() {
			t.Errorf("whole it is %+v, %v; in pieces %+v, %v", messages, err, parted, partedErr)
		}
		for _, message := range messages {
			var data bytes.Buffer
			encode(&data, "", message)
			if again, err := decode(&data); err != nil || !reflect.DeepEqual(again, message) {
				t.Errorf("%+v came back as %+v, %v", message, again, err)
			}
		}
	})
}
