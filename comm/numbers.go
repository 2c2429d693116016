package comm

import (
	"fmt"
	"unsafe"
)

// A Number is what the collectives carry slices of. A byte is one too.
type Number interface {
	Real | ~complex64 | ~complex128
}

// A Real is a number that has an order.
type Real interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Bytes returns the memory of a slice of numbers, for Send and Recv. Nothing is copied, so a Recv into it fills the slice.
func Bytes[T Number](numbers []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)*sizeOf[T]())
}

func sizeOf[T Number]() int { return int(unsafe.Sizeof(T(0))) }

// numbersIn undoes Bytes. It copies only data that is not aligned.
func numbersIn[T Number](data []byte) ([]T, error) {
	count, start := len(data)/sizeOf[T](), unsafe.Pointer(unsafe.SliceData(data))
	switch {
	case len(data)%sizeOf[T]() != 0:
		return nil, fmt.Errorf("%d bytes are no slice of %T; the ranks must use one type", len(data), T(0))
	case count > 0 && uintptr(start)%unsafe.Alignof(T(0)) == 0:
		return unsafe.Slice((*T)(start), count), nil
	}
	numbers := make([]T, count)
	copy(Bytes(numbers), data)
	return numbers, nil
}

func allBytes[T Number](parts [][]T) [][]byte {
	all := make([][]byte, len(parts))
	for i, part := range parts {
		all[i] = Bytes(part)
	}
	return all
}

func allNumbers[T Number](parts [][]byte, err error) ([][]T, error) {
	if err != nil || parts == nil {
		return nil, err
	}
	all := make([][]T, len(parts))
	for i, part := range parts {
		all[i], err = numbersIn[T](part)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
