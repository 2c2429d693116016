package journal

import (
	"reflect"
	"testing"
)

func FuzzDecode(f *testing.F) {
	f.Add(Message{Kind: Draft, ID: 1, Rank: 2, Start: 3, Number: 4, Data: []byte("piece")}.Append(nil))
	f.Fuzz(func(t *testing.T, stream []byte) {
		m, length, err := Decode(stream)
		if err != nil || length == 0 {
			return
		}
		if _, short, _ := Decode(stream[:length-1]); short != 0 {
			t.Errorf("a part of %v is taken for a message", m)
		}
		if again, _, _ := Decode(m.Append(nil)); !reflect.DeepEqual(again, m) {
			t.Errorf("%v comes back as %v", m, again)
		}
	})
}
