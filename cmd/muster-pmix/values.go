//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"fmt"
	"unsafe"
)

// A process is a pmix_proc_t.
type process struct {
	namespace string
	rank      rank
}

type rank uint32

// libraryOwnedBytes are copied outside the arena, since the library frees them.
type libraryOwnedBytes []byte

// An entry is a pmix_info_t. Its value is a string, []byte, bool, uint16, uint32, size_t, rank, process, []process or []entry
// on the way to the library, and a string, []byte or int on the way from it.
type entry struct {
	key   string
	value any
}

func processOf(proc *C.pmix_proc_t) process {
	return process{C.GoString(&proc.nspace[0]), rank(proc.rank)}
}

func processesOf(procs *C.pmix_proc_t, count C.size_t) (processes []process) {
	list := unsafe.Slice(procs, count)
	for i := range list {
		processes = append(processes, processOf(&list[i]))
	}
	return processes
}

func entriesOf(info *C.pmix_info_t, count C.size_t) (entries []entry) {
	list := unsafe.Slice(info, count)
	for i := range list {
		e := entry{C.GoString(&list[i].key[0]), int(C.number_of(&list[i].value))}
		var size C.size_t
		bytes := C.bytes_of(&list[i].value, &size)
		if list[i].value._type == C.PMIX_STRING {
			e.value = C.GoStringN(bytes, C.int(size))
		} else if bytes != nil {
			e.value = C.GoBytes(unsafe.Pointer(bytes), C.int(size))
		}
		entries = append(entries, e)
	}
	return entries
}

// valueOf returns the zero value if there is no entry of that key and type.
func valueOf[T any](entries []entry, key string) (value T, found bool) {
	for _, e := range entries {
		if typed, isT := e.value.(T); isT && e.key == key {
			return typed, true
		}
	}
	return value, false
}

// stringsOf reads a list that ends in NULL.
func stringsOf(list **C.char) (texts []string) {
	for ; list != nil && *list != nil; list = (**C.char)(unsafe.Add(unsafe.Pointer(list), unsafe.Sizeof(*list))) {
		texts = append(texts, C.GoString(*list))
	}
	return texts
}

// An arena is C memory that is freed all at once.
type arena []unsafe.Pointer

func (a *arena) free() {
	for _, pointer := range *a {
		C.free(pointer)
	}
}

func allocate[T any](a *arena, count int) []T {
	pointer := C.calloc(C.size_t(max(count, 1)), C.size_t(unsafe.Sizeof(*new(T))))
	*a = append(*a, pointer)
	return unsafe.Slice((*T)(pointer), max(count, 1))
}

// fill copies text into a zeroed array, and leaves room for its end.
func fill(array []C.char, text string) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&array[0])), len(array)-1), text)
}

func (a *arena) string(text string) *C.char {
	array := allocate[C.char](a, len(text)+1)
	fill(array, text)
	return &array[0]
}

// process returns an array, if it is given several.
func (a *arena) process(processes ...process) *C.pmix_proc_t {
	list := allocate[C.pmix_proc_t](a, len(processes))
	for i, p := range processes {
		fill(list[i].nspace[:], p.namespace)
		list[i].rank = C.pmix_rank_t(p.rank)
	}
	return &list[0]
}

func (a *arena) setArray(to *C.pmix_value_t, kind C.pmix_data_type_t, first unsafe.Pointer, count int) {
	array := &allocate[C.pmix_data_array_t](a, 1)[0]
	array._type, array.size, array.array = kind, C.size_t(count), first
	C.set_pointer(to, C.PMIX_DATA_ARRAY, unsafe.Pointer(array), 0)
}

func (a *arena) infos(entries []entry) (*C.pmix_info_t, C.size_t) {
	list := allocate[C.pmix_info_t](a, len(entries))
	for i, e := range entries {
		fill(list[i].key[:], e.key)
		a.set(&list[i].value, e.value)
	}
	return &list[0], C.size_t(len(entries))
}

func (a *arena) set(to *C.pmix_value_t, value any) {
	switch value := value.(type) {
	case string:
		C.set_pointer(to, C.PMIX_STRING, unsafe.Pointer(a.string(value)), 0)
	case []byte:
		C.set_pointer(to, C.PMIX_BYTE_OBJECT, unsafe.Pointer(a.string(string(value))), C.size_t(len(value)))
	case libraryOwnedBytes:
		C.set_pointer(to, C.PMIX_BYTE_OBJECT, C.CBytes(value), C.size_t(len(value)))
	case process:
		C.set_pointer(to, C.PMIX_PROC, unsafe.Pointer(a.process(value)), 0)
	case []process:
		a.setArray(to, C.PMIX_PROC, unsafe.Pointer(a.process(value...)), len(value))
	case []entry:
		list, _ := a.infos(value)
		a.setArray(to, C.PMIX_INFO, unsafe.Pointer(list), len(value))
	case C.size_t:
		C.set_number(to, C.PMIX_SIZE, C.uint32_t(value))
	case bool:
		var number C.uint32_t
		if value {
			number = 1
		}
		C.set_number(to, C.PMIX_BOOL, number)
	case uint16:
		C.set_number(to, C.PMIX_UINT16, C.uint32_t(value))
	case uint32:
		C.set_number(to, C.PMIX_UINT32, C.uint32_t(value))
	case rank:
		C.set_number(to, C.PMIX_PROC_RANK, C.uint32_t(value))
	default:
		panic(fmt.Sprintf("no PMIx type for %T", value))
	}
}
