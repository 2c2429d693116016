package launch

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path"
	"sync"
	"syscall"

	"github.com/muster/muster/internal/sys"
)

// A Build is the binary that this process runs, which a launcher looks for on another host or sends there.
type Build struct {
	Path  string
	Size  int64
	Owner uint32

	file *os.File // stays the same if the path is replaced or removed
	id   string   // Go's build id; empty if the packager has left it out
	sum  func() (string, error)
}

// OpenOwnBuild opens the binary that this process runs.
func OpenOwnBuild() (*Build, error) {
	name, err := os.Executable()
	if err != nil {
		return nil, err
	}
	file, err := os.Open(sys.OwnProgram)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	head := make([]byte, 16<<10)
	if _, err := file.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		file.Close()
		return nil, err
	}
	b := &Build{Path: name, Size: info.Size(), Owner: info.Sys().(*syscall.Stat_t).Uid, file: file, id: goBuildID(head)}
	b.sum = sync.OnceValues(func() (string, error) {
		hash := sha256.New()
		_, err := io.Copy(hash, b.Content())
		return hex.EncodeToString(hash.Sum(nil)), err
	})
	return b, nil
}

// Close closes the binary.
func (b *Build) Close() { b.file.Close() }

// Content returns a new reader of the whole binary.
func (b *Build) Content() io.Reader { return io.NewSectionReader(b.file, 0, b.Size) }

// Sum returns the binary's SHA-256, in hexadecimal.
func (b *Build) Sum() (string, error) { return b.sum() }

// goBuildID finds the ELF note that the linker puts near the start: the size of the id, the type 4, the name, the id.
// It takes only the go command's own form, four hashes, since a packager may give all builds the same word.
func goBuildID(head []byte) string {
	before, after, found := bytes.Cut(head, []byte("\x04\x00\x00\x00Go\x00\x00"))
	if !found || len(before) < 4 {
		return ""
	}
	size := int(binary.LittleEndian.Uint32(before[len(before)-4:]))
	if size > len(after) || bytes.Count(after[:size], []byte("/")) != 3 {
		return ""
	}
	return string(after[:size])
}

// Identity returns what tells this build from others, and the name that a copy has on another host.
func (b *Build) Identity() (id, sum, name string, err error) {
	if b.id != "" {
		return b.id, "", "muster-" + path.Base(b.id), nil // the last hash is of the content
	}
	sum, err = b.sum()
	if err != nil {
		return "", "", "", err
	}
	return "", sum, "muster-" + sum[:20], nil
}
