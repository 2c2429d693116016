package msg

import (
	"errors"

	"github.com/muster/muster/kvs"
)

// The reasons for which a request fails, as ranks see them on the wire.
const (
	NoKey        = "key_not_found"
	NoSpace      = "kvs_not_found"
	NoMoreKeys   = "no_more_keyvals"
	NoService    = "service_not_found"
	ServiceTaken = "key_already_present"
	NoNameServer = "name_server_unreachable"
	SpaceInUse   = "kvs_belongs_to_a_group"
)

// PutFailure returns the reason for an error of [kvs.Space.Put], or "" for none.
func PutFailure(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, kvs.ErrKeyTooLong):
		return "key_too_long"
	case errors.Is(err, kvs.ErrValueTooLong):
		return "value_too_long"
	default:
		return "store_full"
	}
}
