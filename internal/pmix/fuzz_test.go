package pmix

import (
	"bytes"
	"testing"
	"testing/iotest"
)

func FuzzWidening(f *testing.F) {
	header := func(length string) string { return "12345678" + length + "1234" }
	f.Add([]byte(header("\x00\x00\x00\x06") + "\x02\x02\x02\x01ab" + header("\xff\xff\xff\xff") + "cut short here"))
	f.Add([]byte(header("\x00\x00\x00\x0a") + string(localCommits[0])))
	f.Fuzz(func(t *testing.T, sent []byte) {
		var whole, parted, twice bytes.Buffer
		_ = copyWidened(&whole, bytes.NewReader(sent)) // it ends only by an error
		_ = copyWidened(&parted, iotest.OneByteReader(bytes.NewReader(sent)))
		_ = copyWidened(&twice, bytes.NewReader(whole.Bytes()))
		passed := whole.Bytes()
		if !bytes.Equal(passed, parted.Bytes()) || len(passed) > len(sent) || !bytes.HasPrefix(passed, twice.Bytes()) {
			t.Fatalf("%q passed whole, %q in pieces, and %q a second relay", passed, &parted, &twice)
		}
		for i, b := range passed {
			endsCommit := bytes.HasSuffix(sent[:i+1], localCommits[0]) || bytes.HasSuffix(sent[:i+1], localCommits[1])
			if b != sent[i] && (b != globalScope || !endsCommit) {
				t.Errorf("byte %d, which is no scope, has become %#x", i, b)
			}
		}
	})
}
