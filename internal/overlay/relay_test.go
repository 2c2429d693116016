package overlay

import (
	"reflect"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/msg"
)

func TestOrdersKeepTheirPlaceWheneverAParcelComes(t *testing.T) {
	parcel := Parcel{ID: 1, Blobs: []byte("data")}
	orders := []any{msg.Credit{Bytes: 1}, FenceNotice{Done: msg.FenceDone{Serial: 7}, Parcel: 1}, msg.Reopen{}, PassParcel{Parcel: 1}, msg.Finish{}, parcel}
	want := []any{msg.Credit{Bytes: 1}, msg.FenceDone{Serial: 7, Blobs: parcel.Blobs}, msg.Reopen{}, msg.Finish{}}
	for moment := range len(orders) + 1 {
		var got []any
		r := newRelay(nil, hclog.NewNullLogger(), func(any) {}, func(_ Address, message any) { got = append(got, message) })
		for _, order := range orders[:moment] {
			r.fromParent(Address{}, order)
		}
		r.fromPeer(parcel)
		for _, order := range orders[moment:] {
			r.fromParent(Address{}, order)
		}
		if kept := len(r.parcels) + len(r.onward) + len(r.notices) + len(r.held); !reflect.DeepEqual(got, want) || kept > 0 {
			t.Errorf("with the parcel after %d orders, the node has got %+v, and %d things are kept", moment, got, kept)
		}
	}
}
