package msg

import (
	"slices"
	"testing"
)

func FuzzPairs(f *testing.F) {
	f.Add("key", "value", []byte{2, 1, 1, 'k', 'v', 9, 0})
	f.Add("", "\x00\xff", []byte{0xff, 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, key, value string, garbage []byte) {
		var got Pairs
		if err := got.UnmarshalBinary(garbage); err == nil && len(got) > len(garbage) {
			t.Errorf("%d bytes hold %d pairs", len(garbage), len(got))
		}
		want := Pairs{{Key: key, Value: value}, {}, {Key: value, Value: key}}
		data, _ := want.MarshalBinary()
		if err := got.UnmarshalBinary(data); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q comes back as %q: %v", want, got, err)
		}
		if err := got.UnmarshalBinary(data[:len(data)-1]); err == nil {
			t.Errorf("all but the last byte of %q are taken for %q", want, got)
		}
	})
}
