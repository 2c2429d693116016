package sys

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// OwnerByTable is OwnerBySockDiag by way of /proc, which takes time for every socket of the host.
func OwnerByTable(peer, local netip.AddrPort) (int, error) {
	const boundTo, connectedTo, state, uid, inode = 1, 2, 3, 7, 9 // the columns
	peerTexts, localTexts := tableSpellings(peer), tableSpellings(local)
	for _, name := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, err := os.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel may lack IPv6
			return 0, err
		}
		for line := range strings.Lines(string(table)) {
			row := strings.Fields(line)
			if len(row) <= inode || !slices.Contains(peerTexts, row[boundTo]) || !slices.Contains(localTexts, row[connectedTo]) {
				continue
			}
			if row[state] == fmt.Sprintf("%02X", established) && row[inode] != "0" {
				return strconv.Atoi(row[uid])
			}
		}
	}
	return 0, ErrUnknownPeer
}

// tableSpellings returns an address as the tables of its own family and of IPv6 have it: in words of the machine's byte order.
func tableSpellings(address netip.AddrPort) (texts []string) {
	mapped := address.Addr().As16()
	for _, bytes := range [][]byte{address.Addr().AsSlice(), mapped[:]} {
		var text []byte
		for word := range slices.Chunk(bytes, 4) {
			text = fmt.Appendf(text, "%08X", binary.NativeEndian.Uint32(word))
		}
		texts = append(texts, fmt.Sprintf("%s:%04X", text, address.Port()))
	}
	return texts
}
