package program

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/sys"
)

// Loaded is the MPI library that a running process has loaded.
type Loaded struct {
	pid        int
	mpiAddress int64  // The library's ELF header is there. It is 0 if there is no library.
	libpmix    string // The process sees its libpmix under this path.
	speaksPMIx bool
}

// LoadedBy looks at a process, and may block. It finds nothing in one that has gone, is another user's, or has MPI
// linked in statically.
func LoadedBy(pid int) Loaded {
	loaded := Loaded{pid: pid}
	for line := range strings.Lines(sys.MemoryMap(pid)) {
		_, path, isFile := strings.Cut(strings.TrimSpace(line), " /")
		if !isFile {
			continue
		}
		name := filepath.Base(path)
		if isMPI(name) && loaded.mpiAddress == 0 {
			start, _, _ := strings.Cut(line, "-")
			loaded.mpiAddress, _ = strconv.ParseInt(start, 16, 64) // The kernel wrote it.
		}
		if !isMPI(name) && needShownBy(name, true) != NoKnownNeed { // A map does not say who needs a file.
			loaded.speaksPMIx = true
		}
		if strings.HasPrefix(name, LibpmixName) {
			loaded.libpmix = "/" + path
		}
	}
	return loaded
}

// FirstClient returns a process below root that speaks PMIx, or else the zero value. It may block.
func FirstClient(root int) Loaded {
	for _, process := range sys.Descendants(root) {
		if loaded := LoadedBy(process.PID); loaded.SpeaksPMIx() {
			return loaded
		}
	}
	return Loaded{}
}

// PID returns the process's id.
func (l Loaded) PID() int { return l.pid }

// HasMPI reports whether the process has an MPI library.
func (l Loaded) HasMPI() bool { return l.mpiAddress != 0 }

// SpeaksPMIx reports whether the process has Open MPI or libpmix.
func (l Loaded) SpeaksPMIx() bool { return l.speaksPMIx }

// visibleLibpmix returns the process's libpmix, or "" if it has none, or one in a container that this process cannot see.
func (l Loaded) visibleLibpmix() string {
	if !sys.SeesSameFile(l.pid, l.libpmix) {
		return ""
	}
	return l.libpmix
}

// A library has begun MPI_Init when it has written to its zero-initialized variables. No symbol that says so is exported
// by all. In MPICH 3 to 5, MVAPICH 4, Intel MPI 2021 and Open MPI 4 and 5, at most 25 of the first 4 MiB are other than
// zero in a program that has only asked for the version, and at least 1,100 after MPI_Init.
const (
	mostVariables  = 4 << 20
	bytesOfAnInit  = 256
	mostELFHeaders = 64
)

// HasStarted reports whether the process has begun MPI_Init. It is false where the system forbids a look at its memory.
// It may block.
func (l Loaded) HasStarted() bool {
	memory, err := sys.OpenMemory(l.pid)
	if err != nil {
		return false
	}
	defer memory.Close()
	written := 0
	for _, segment := range l.segments(memory) {
		if elf.ProgType(segment.Type) != elf.PT_LOAD || segment.Memsz <= segment.Filesz {
			continue
		}
		variables := make([]byte, min(segment.Memsz-segment.Filesz, mostVariables))
		// While the loader is at work, some of them are still the file's bytes, and the rest cannot be read.
		if _, err := memory.ReadAt(variables, l.mpiAddress+int64(segment.Vaddr+segment.Filesz)); err != nil {
			return false
		}
		written += len(variables) - bytes.Count(variables, []byte{0})
	}
	return written >= bytesOfAnInit
}

// segments reads the library's program headers from memory, since its file may be in a container's image.
func (l Loaded) segments(memory io.ReaderAt) []elf.Prog64 {
	var header elf.Header64
	read := func(offset uint64, into any) error {
		return binary.Read(io.NewSectionReader(memory, l.mpiAddress+int64(offset), int64(binary.Size(into))), binary.NativeEndian, into)
	}
	if read(0, &header) != nil || !bytes.HasPrefix(header.Ident[:], []byte(elf.ELFMAG)) || header.Phnum > mostELFHeaders {
		return nil
	}
	segments := make([]elf.Prog64, header.Phnum)
	if read(header.Phoff, segments) != nil {
		return nil
	}
	return segments
}
