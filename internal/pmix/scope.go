package pmix

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
)

// libpmix takes it that one server has all the ranks of a host. So what they put for their neighbours, such as where their
// shared memory is, never leaves that server, and no call lets another server take it in. Where a host has several, the
// relay turns that local scope into the global one, which fences carry.

// A client's message has a header with the length of its body. A commit's body starts with the command and the first
// scope, each after a count of 1. The local scope is always the first.
const (
	headerSize, lengthAt = 16, 8
	globalScope          = 3
)

var localCommits = [][]byte{
	{0, 0, 0, 1, 2, 0, 0, 0, 1, 1}, // up to PMIx 3
	{2, 2, 2, 1},                   // from PMIx 4 on, which packs its numbers
}

// copyWidened copies what a client sends until it ends, and changes only the scope of commits that it recognizes.
func copyWidened(to io.Writer, client io.Reader) error {
	from, out := bufio.NewReader(client), bufio.NewWriter(to)
	var order binary.ByteOrder = binary.NativeEndian // for the handshake alone
	for buffer := make([]byte, headerSize+len(localCommits[0])); ; order = binary.BigEndian {
		if _, err := io.ReadFull(from, buffer[:headerSize]); err != nil {
			return err
		}
		length := int64(order.Uint32(buffer[lengthAt:]))
		start := buffer[headerSize:min(int64(len(buffer)), headerSize+length)]
		if _, err := io.ReadFull(from, start); err != nil {
			return err
		}
		for _, commit := range localCommits {
			if bytes.HasPrefix(start, commit) {
				start[len(commit)-1] = globalScope
			}
		}
		_, _ = out.Write(buffer[:headerSize+len(start)]) // Flush has the error
		if _, err := io.CopyN(struct{ io.Writer }{out}, from, length-int64(len(start))); err != nil {
			return err
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
}
