package remote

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
)

// A build is the binary that this process runs.
type build struct {
	file  *os.File // stays the same if the path is replaced or removed
	path  string
	size  int64
	owner uint32
	id    string // Go's build id; empty if the packager has left it out
	sum   func() (string, error)
}

func openOwnBuild() (b *build, err error) {
	b = new(build)
	if b.path, err = os.Executable(); err != nil {
		return nil, err
	}
	if b.file, err = os.Open("/proc/self/exe"); err != nil {
		return nil, err
	}
	info, err := b.file.Stat()
	if err != nil {
		return nil, err
	}
	b.size, b.owner = info.Size(), info.Sys().(*syscall.Stat_t).Uid
	head := make([]byte, 16<<10)
	if _, err := b.file.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	b.id = goBuildID(head)
	b.sum = sync.OnceValues(func() (string, error) {
		hash := sha256.New()
		_, err := io.Copy(hash, b.content())
		return hex.EncodeToString(hash.Sum(nil)), err
	})
	return b, nil
}

func (b *build) content() io.Reader { return io.NewSectionReader(b.file, 0, b.size) }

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

// identity returns what tells this build from others, and the name that a copy has on another host.
func (b *build) identity() (id, sum, name string, err error) {
	if b.id != "" {
		return b.id, "", "muster-" + path.Base(b.id), nil // the last hash is of the content
	}
	if sum, err = b.sum(); err != nil {
		return "", "", "", err
	}
	return "", sum, "muster-" + sum[:20], nil
}
