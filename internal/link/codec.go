package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// A frame is its length in four bytes, a name, a zero byte, and a struct in CBOR. A field that the reader does not know is
// skipped, and one that is missing is zero, so adding a field needs no new version.
//
// Most messages are one frame, with the name of their type. A [Broadcast] sends a message as two parts, whose names
// start with these marks.
const (
	sharedMark = "*" // The frame has the shared fields, which the reader keeps until the next such frame.
	restMark   = "+" // The frame has the other fields, which the reader completes with those that it has kept.
)

// maxFrame leaves room for a fence that carries a whole full store.
const maxFrame = math.MaxInt32

// cborModes are made on first use, since most runs of mpiexec have no link.
var cborModes = sync.OnceValues(func() (cbor.UserBufferEncMode, cbor.DecMode) {
	// Keys, values and arguments are any bytes, which CBOR's text strings cannot hold.
	encoding, encodeErr := cbor.EncOptions{String: cbor.StringToByteString, FieldName: cbor.FieldNameToTextString}.UserBufferEncMode()
	decoding, decodeErr := cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed, MaxArrayElements: 1 << 24, MaxMapPairs: 1 << 20,
	}.DecMode()
	if encodeErr != nil || decodeErr != nil {
		panic(fmt.Sprint("bad options for CBOR: ", encodeErr, decodeErr))
	}
	return encoding, decoding
})

// A packer is a pointer to a message that has a shorter form for the wire. Pack changes no memory that the message points to.
type packer interface {
	Pack()
	Unpack() error
}

// packed returns a message as it is to be encoded.
func packed(message any) any {
	kind := reflect.TypeOf(message)
	if !reflect.PointerTo(kind).Implements(reflect.TypeFor[packer]()) {
		return message
	}
	short := reflect.New(kind)
	short.Elem().Set(reflect.ValueOf(message))
	short.Interface().(packer).Pack()
	return short.Interface()
}

// encode appends a frame. The mark is empty for a whole message.
func encode(to *bytes.Buffer, mark string, message any) {
	encoding, _ := cborModes()
	start := to.Len()
	to.WriteString("size" + mark + reflect.TypeOf(message).Name() + "\x00")
	if err := encoding.MarshalToBuffer(packed(message), to); err != nil {
		panic(fmt.Sprintf("%T cannot be encoded: %v", message, err))
	}
	binary.BigEndian.PutUint32(to.Bytes()[start:], uint32(to.Len()-start-4))
}

// A decoder reads the messages of one stream.
type decoder struct {
	shared reflect.Value // shared is the last frame of shared fields. It is not valid before the first.
}

func (d *decoder) next(from io.Reader, types Types) (any, error) {
	for {
		name, body, err := readFrame(from)
		if err != nil {
			return nil, err
		}
		name, isShared := strings.CutPrefix(name, sharedMark)
		name, isRest := strings.CutPrefix(name, restMark)
		message, err := types.unmarshal(name, body)
		switch {
		case err != nil:
			return nil, err
		case isShared:
			d.shared = message
		case !isRest:
			return message.Interface(), nil
		case !d.shared.IsValid() || d.shared.Type() != message.Type():
			return nil, fmt.Errorf("a %s message lacks its shared part", name)
		default:
			copySharedFields(message, d.shared)
			return message.Interface(), nil
		}
	}
}

func readFrame(from io.Reader) (name string, body []byte, err error) {
	var header [4]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return "", nil, err
	}
	length := int64(binary.BigEndian.Uint32(header[:]))
	if length > maxFrame {
		return "", nil, fmt.Errorf("a message of %d bytes is past the limit", length)
	}
	data, err := readGrowing(from, int(length))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "", nil, fmt.Errorf("in the middle of a message: %w", io.EOF)
	} else if err != nil {
		return "", nil, err
	}
	rawName, body, _ := bytes.Cut(data, []byte{0})
	return string(rawName), body, nil
}

// readGrowing reads length bytes into a buffer that grows with what comes, not with what is announced. Its steps are few and
// end at that length, since each page of each step costs a fault.
func readGrowing(from io.Reader, length int) ([]byte, error) {
	const firstStep, factor = 128 << 10, 16
	var data []byte
	for len(data) < length {
		size := length
		for size > max(firstStep, factor*(len(data)+1)) {
			size /= factor
		}
		larger := make([]byte, size)
		if _, err := io.ReadFull(from, larger[copy(larger, data):]); err != nil {
			return nil, err
		}
		data = larger
	}
	return data, nil
}

func (t Types) unmarshal(name string, body []byte) (reflect.Value, error) {
	kind := t.byName[name]
	if kind == nil {
		return reflect.Value{}, fmt.Errorf("a message of the unknown kind %.40q", name)
	}
	_, decoding := cborModes()
	message := reflect.New(kind)
	err := decoding.Unmarshal(body, message.Interface())
	if short, isPacked := message.Interface().(packer); isPacked && err == nil {
		err = short.Unpack()
	}
	if err != nil {
		return reflect.Value{}, fmt.Errorf("a malformed %s message: %w", name, err)
	}
	return message.Elem(), nil
}
