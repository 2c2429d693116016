package program

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/spec"
)

// linking returns the least ELF file that needs a library, and looks for it beside itself.
func linking(library string) (file []byte) {
	names := "\x00$ORIGIN\x00" + library + "\x00"
	dynamic := []elf.Dyn64{{Tag: int64(elf.DT_RUNPATH), Val: 1}, {Tag: int64(elf.DT_NEEDED), Val: 9}}
	const dynamicAt, dynamicSize = 4 * 64, 2 * 16 // after the header and three sections
	header := elf.Header64{Version: 1, Shoff: 64, Shentsize: 64, Shnum: 3}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	for _, part := range []any{header, []elf.Section64{
		{},
		{Type: uint32(elf.SHT_DYNAMIC), Off: dynamicAt, Size: dynamicSize, Link: 2},
		{Type: uint32(elf.SHT_STRTAB), Off: dynamicAt + dynamicSize, Size: uint64(len(names))},
	}, dynamic, []byte(names)} {
		file, _ = binary.Append(file, binary.LittleEndian, part) // all have a fixed size
	}
	return file
}

// FuzzInspect makes the bytes a program, a library that it may need, and the pyvenv.cfg of their prefix.
func FuzzInspect(f *testing.F) {
	f.Add(linking(openMPIName), "")
	f.Add(linking("program"), "program")
	f.Add(linking("libmpich.so"), "A=1 exec nice program; ls 'program'")
	f.Add([]byte("#! python3 -u\nhome = bin\n"), "-c")
	prefix := f.TempDir()
	bin := filepath.Join(prefix, "bin")
	program := filepath.Join(bin, "program")
	for _, err := range []error{os.Mkdir(bin, 0o700), os.Symlink(program, filepath.Join(bin, "libmpich.so")), os.Symlink(program, filepath.Join(prefix, "pyvenv.cfg"))} {
		if err != nil {
			f.Fatal(err)
		}
	}
	f.Fuzz(func(t *testing.T, content []byte, argument string) {
		if strings.Contains(string(content)+argument, "/") { // it could name any file of the machine
			t.Skip()
		}
		t.Chdir(bin)
		WithoutSystemFolders(t)
		if err := os.WriteFile(program, content, 0o700); err != nil {
			t.Fatal(err)
		}
		app := spec.App{Args: []string{program, argument}, Dir: bin}
		found := inspect(program, app)
		if found.Use != spec.NoMPI && !bytes.HasPrefix(content, []byte(elf.ELFMAG)) || found.Need == MaybeOpenMPI || found.Libpmix != "" || found.Use == spec.MPINamed {
			t.Errorf("found %+v, though nothing else is installed", found)
		}
		if links := LinksOpenMPI(app); links != (found.Need == OpenMPI) || (!links && bytes.Equal(content, linking(openMPIName))) {
			t.Errorf("found %+v, and LinksOpenMPI is %v", found, links)
		}
	})
}
