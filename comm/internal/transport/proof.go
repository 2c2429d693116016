package transport

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"net"
)

// Both ends of a new connection prove that they have the key in the listener's address, which only the job's ranks have seen.
//
//	caller:    a greeting
//	listener:  a nonce, and its proof
//	caller:    its proof
//	listener:  one byte that takes or declines the connection, with the descriptor of the rings on a Unix socket
//
// A proof is the HMAC of the side, the greeting and the nonce. So none can be used again, or for another pair of processes.

const version = "MUSTER COMM 001\n"

type greeting struct {
	Version  [len(version)]byte
	From, To [2]int64 // a rank and its start
	Nonce    nonce
}

type (
	nonce [16]byte
	proof [sha256.Size]byte
)

type challenge struct {
	Nonce nonce
	Proof proof
}

var errStranger = errors.New("what answers there is not that rank")

func newNonce() (n nonce) {
	_, _ = rand.Read(n[:]) // It never fails.
	return n
}

func (id Identity) pair() [2]int64 { return [2]int64{int64(id.Rank), int64(id.Start)} }

func prove(key []byte, side string, g greeting, n nonce) proof {
	mac := hmac.New(sha256.New, key)
	for _, part := range []any{[]byte(side), g, n} {
		_ = binary.Write(mac, binary.LittleEndian, part) // Each has a fixed size, and a hash takes all.
	}
	return proof(mac.Sum(nil))
}

// checkListener is the caller's side, up to its own proof, which it returns.
func checkListener(conn net.Conn, from, to Identity, key []byte) (own proof, err error) {
	g := greeting{Version: [len(version)]byte([]byte(version)), From: from.pair(), To: to.pair(), Nonce: newNonce()}
	var c challenge
	if err := binary.Write(conn, binary.LittleEndian, g); err != nil {
		return own, err
	}
	if err := binary.Read(conn, binary.LittleEndian, &c); err != nil {
		return own, err
	}
	if expected := prove(key, "listener", g, c.Nonce); !hmac.Equal(c.Proof[:], expected[:]) {
		return own, errStranger
	}
	return prove(key, "caller", g, c.Nonce), nil
}

// checkCaller is the listener's side, up to its verdict.
func checkCaller(conn net.Conn, self Identity, key []byte) (caller Identity, err error) {
	var g greeting
	if err := binary.Read(conn, binary.LittleEndian, &g); err != nil {
		return caller, err
	}
	if string(g.Version[:]) != version || g.To != self.pair() {
		return caller, errStranger
	}
	n := newNonce()
	if err := binary.Write(conn, binary.LittleEndian, challenge{n, prove(key, "listener", g, n)}); err != nil {
		return caller, err
	}
	var shown proof
	if _, err := io.ReadFull(conn, shown[:]); err != nil {
		return caller, err
	}
	if expected := prove(key, "caller", g, n); !hmac.Equal(shown[:], expected[:]) {
		return caller, errStranger
	}
	return Identity{int(g.From[0]), int(g.From[1])}, nil
}
