//go:build pmix

package main

// #include <stdbool.h>
import "C"

import (
	"os"

	"github.com/muster/muster/internal/trust"
)

//export isOwnUser
func isOwnUser(socket C.int) C.bool {
	uid, err := trust.PeerUID(int(socket))
	return err == nil && uid == os.Geteuid()
}
