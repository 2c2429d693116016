package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/ioloop"
)

// fill gives every field a value that is not its zero, with text that is not UTF-8.
func fill(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[[]msg.Repeat](): // It is set only on the wire.
	case v.Type() == reflect.TypeFor[spec.PatchStep](): // It must fit its base.
		v.Set(reflect.ValueOf(spec.PatchStep{From: 1, To: 1, Added: []string{"a\x00\xff\n"}}))
	case v.CanInt():
		v.SetInt(-7)
	case v.CanUint():
		v.SetUint(200)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString("a\x00\xff\n")
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	}
}

var testTypes = NewTypes(msg.Messages()...)

func decode(from io.Reader) (any, error) { return new(decoder).next(from, testTypes) }

func examples() (all []any) {
	for _, zero := range msg.Messages() {
		full := reflect.New(reflect.TypeOf(zero)).Elem()
		fill(full)
		all = append(all, zero, full.Interface())
	}
	return all
}

func TestEveryFieldOfEveryMessageCrosses(t *testing.T) {
	for _, want := range examples() {
		var data bytes.Buffer
		encode(&data, "", want)
		got, err := decode(&data)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%T: %v\n%s", want, err, diff)
		}
	}
}

func TestATypeThatTheReaderDoesNotTakeIsAnError(t *testing.T) {
	var data bytes.Buffer
	encode(&data, "", msg.Stop{})
	if _, err := new(decoder).next(&data, NewTypes(msg.Done{})); err == nil || !strings.Contains(err.Error(), `unknown kind "Stop"`) {
		t.Error(err)
	}
}

func socketPair(t *testing.T) (ends [2]net.Conn) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	for i := 0; i < 2 && err == nil; i++ {
		file := os.NewFile(uintptr(fds[i]), "link")
		ends[i], err = net.FileConn(file)
		file.Close()
		t.Cleanup(func() { ends[i].Close() })
	}
	if err != nil {
		t.Fatal(err)
	}
	return ends
}

func TestAPeerThatIsNotThisReleaseIsRefused(t *testing.T) {
	for theirs, want := range map[string]string{"MUSTER LINK 999\n": `version "999"`, "GET / HTTP/1.1\r\n": ErrStranger.Error()} {
		ends := socketPair(t)
		_, writeErr := io.WriteString(ends[1], theirs)
		if _, err := Open(ends[0]); writeErr != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", theirs, errors.Join(writeErr, err))
		}
	}
}

type recorder struct {
	loop     *ioloop.Loop
	open     *int
	received int
	err      error
}

func (r *recorder) Received(any) { r.received++ }

func (r *recorder) Closed(err error) {
	r.err = err
	*r.open--
	if *r.open == 0 {
		r.loop.Stop()
	}
}

func TestAllThatIsSentBeforeACloseArrives(t *testing.T) {
	loop, err := ioloop.New()
	if err != nil {
		t.Fatal(err)
	}
	defer loop.Close()
	ends, open := socketPair(t), 2
	links, recorders := [2]*Link{{stream: ends[0]}, {stream: ends[1]}}, [2]recorder{{loop: loop, open: &open}, {loop: loop, open: &open}}
	for i, l := range links {
		l.Attach(loop, testTypes, &recorders[i])
		for range 1000 {
			l.Send(msg.Output{Data: make([]byte, 4096)})
		}
	}
	links[0].Close()
	if err := loop.Run(); err != nil || recorders[0].err != nil || !errors.Is(recorders[1].err, io.EOF) || recorders[1].received != 1000 {
		t.Errorf("%v, %+v", err, recorders)
	}
}
