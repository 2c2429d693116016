package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/muster/muster/internal/msg"
)

// A message is its length in four bytes, the name of its type, a zero byte, and its fields in CBOR. A field that the
// reader does not know is skipped, and one that is missing is zero, so adding a field needs no new version.

// maxMessage leaves room for a fence that carries a whole full store.
const maxMessage = math.MaxInt32

// Messages returns an empty one of each type that a link carries.
func Messages() []any {
	return []any{
		// Between a resident server and its clients other than nodes.
		msg.Welcome{}, msg.UseNames{}, msg.Put{}, msg.Get{}, msg.Delete{}, msg.Arrive{}, msg.Result{}, msg.List{}, msg.Listing{},
		msg.Survey{}, msg.ServerStatus{}, msg.Calling{},

		msg.Join{}, msg.Refused{},
		msg.Register{}, msg.Registered{}, msg.WantHelper{}, msg.Helper{}, msg.Introduce{}, msg.Meet{}, msg.Fetch{}, msg.Fetched{},
		msg.RemoveMarkers{}, msg.Reopen{}, msg.Revive{}, msg.Probe{}, msg.Probed{},
		msg.Route{}, msg.Setup{}, msg.SameChanges{}, msg.SameLaunch{}, msg.Lost{}, msg.Logged{}, msg.Ping{},

		msg.Launch{}, msg.Mapped{}, msg.FenceDone{}, msg.WatchBarriers{}, msg.Answer{}, msg.Retire{}, msg.Credit{}, msg.Input{},
		msg.Forward{}, msg.Interrupt{}, msg.Resize{}, msg.Bereave{}, msg.Stop{}, msg.Finish{},

		msg.Started{}, msg.Launched{}, msg.LaunchFailed{}, msg.Inited{}, msg.Finalized{}, msg.Disconnected{}, msg.Aborted{},
		msg.Violated{}, msg.Alone{}, msg.Exited{}, msg.Stuck{}, msg.InputTaken{}, msg.Fence{}, msg.Waiting{}, msg.Request{}, msg.Spawn{},
		msg.Output{}, msg.Remark{}, msg.Broken{}, msg.Lingering{}, msg.Done{},
	}
}

type codec struct {
	types   map[string]reflect.Type
	encoder cbor.UserBufferEncMode
	decoder cbor.DecMode
}

// theCodec is made on first use, since most runs of mpiexec have no link.
var theCodec = sync.OnceValue(func() codec {
	c := codec{types: map[string]reflect.Type{}}
	for _, example := range Messages() {
		c.types[reflect.TypeOf(example).Name()] = reflect.TypeOf(example)
	}
	// Keys, values and arguments are any bytes, which CBOR's text strings cannot hold.
	var encodeErr, decodeErr error
	c.encoder, encodeErr = cbor.EncOptions{String: cbor.StringToByteString, FieldName: cbor.FieldNameToTextString}.UserBufferEncMode()
	c.decoder, decodeErr = cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed, MaxArrayElements: 1 << 24, MaxMapPairs: 1 << 20,
	}.DecMode()
	if encodeErr != nil || decodeErr != nil {
		panic(fmt.Sprint("bad options for CBOR: ", encodeErr, decodeErr))
	}
	return c
})

// encode appends a message. It panics for a type that is not listed here.
func encode(to *bytes.Buffer, message any) {
	c, name, start := theCodec(), reflect.TypeOf(message).Name(), to.Len()
	to.WriteString("size" + name + "\x00")
	if err := c.encoder.MarshalToBuffer(message, to); err != nil || c.types[name] != reflect.TypeOf(message) {
		panic(fmt.Sprintf("%T is no message of a link: %v", message, err))
	}
	binary.BigEndian.PutUint32(to.Bytes()[start:], uint32(to.Len()-start-4))
}

// emptyMap is CBOR's head of a map, which adds the number of pairs to it, up to 23.
const emptyMap = 0xa0

func encodeFields(fields any) []byte {
	data, err := theCodec().encoder.Marshal(fields)
	if err != nil {
		panic(fmt.Sprintf("%T is no part of a message: %v", fields, err))
	}
	return data
}

// encodeSplit appends the start of a message whose fields are those of own, and those that have been encoded as common.
// It returns the rest, which is a part of common.
func encodeSplit(to *bytes.Buffer, message, own any, common []byte) (rest []byte) {
	name, fields, rest := reflect.TypeOf(message).Name(), encodeFields(own), common[1:]
	fields[0] += common[0] - emptyMap
	to.Write(binary.BigEndian.AppendUint32(nil, uint32(len(name)+1+len(fields)+len(rest))))
	to.WriteString(name + "\x00")
	to.Write(fields)
	return rest
}

func decode(from io.Reader) (any, error) {
	var header [4]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(header[:]))
	if length > maxMessage {
		return nil, fmt.Errorf("a message of %d bytes is past the limit", length)
	}
	// The buffer grows with what comes, not with what is announced.
	data := bytes.NewBuffer(make([]byte, 0, min(length, 128<<10)+bytes.MinRead))
	if _, err := io.CopyN(data, from, length); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("in the middle of a message: %w", err)
	} else if err != nil {
		return nil, err
	}
	c := theCodec()
	name, fields, _ := bytes.Cut(data.Bytes(), []byte{0})
	if c.types[string(name)] == nil {
		return nil, fmt.Errorf("a message of the unknown kind %.40q", name)
	}
	message := reflect.New(c.types[string(name)])
	if err := c.decoder.Unmarshal(fields, message.Interface()); err != nil {
		return nil, fmt.Errorf("a malformed %s message: %w", name, err)
	}
	return message.Elem().Interface(), nil
}
