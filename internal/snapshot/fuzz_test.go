package snapshot_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/snapshot"
	"github.com/muster/muster/kvs"
)

func FuzzSegment(f *testing.F) {
	f.Add(snapshot.Encode([]kvs.Pair{{Key: "a", Value: "bc"}, {Key: "", Value: ""}}), "a")
	f.Add([]byte("MUSTERKV\x01\x00\x00\x00\x01\x00\x00\x00\x2c\x29\x0c\xe4\x18\x00\x00\x00\x01\x00\x00\x00\xff\xff\xff\xffa"), "a")
	f.Fuzz(func(t *testing.T, data []byte, key string) {
		if segment, err := snapshot.Open(data); err == nil {
			if value, found := segment.Get(key); found && !strings.Contains(string(data), key+string(value)) {
				t.Errorf("%q is not in the segment", value)
			}
		}

		// The same bytes now serve as the keys of a valid segment.
		values := map[string]string{}
		var pairs []kvs.Pair
		for word := range strings.SplitSeq(string(data), "\x00") {
			if _, isRepeat := values[word]; !isRepeat {
				values[word] = word + key
				pairs = append(pairs, kvs.Pair{Key: word, Value: word + key})
			}
		}
		segment, err := snapshot.Open(snapshot.Encode(pairs))
		if err != nil {
			t.Fatal(err)
		}
		for _, pair := range append(pairs, kvs.Pair{Key: key}) {
			want, wasPut := values[pair.Key]
			if got, found := segment.Get(pair.Key); found != wasPut || string(got) != want {
				t.Errorf("%q is %q, %v; want %q, %v", pair.Key, got, found, want, wasPut)
			}
		}
	})
}
