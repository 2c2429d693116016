package trust

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/textfile"
)

const (
	// minSecret is in characters. Any caller is shown a key that follows from the secret, and can test guesses offline.
	minSecret     = 32
	maxSecretFile = 4 << 10
)

// ErrOtherSecret says that the peer's key does not follow from our secret and the role that we expect of it.
var ErrOtherSecret = errors.New("the other end has a different secret")

// A Secret is what the members of one trust domain share.
type Secret struct{ text string }

// A Role is the part that one end of a connection plays. Each has its own key, so that none can pass for another.
type Role string

// These are the roles at a resident server.
const (
	ResidentServer Role = "resident server"
	ResidentClient Role = "resident client"
)

// These are the roles at a resident server that starts agents, and between a job and the agents that call it back.
const (
	LaunchServer Role = "launch server"
	LaunchClient Role = "launch client"
	CalledJob    Role = "called job"
	CallingAgent Role = "calling agent"
)

// An OtherRole is the error for a peer that was refused, and says that it plays another role than was expected.
// That is only its word, and good for no more than a message.
type OtherRole Role

func (r OtherRole) Error() string {
	return fmt.Sprintf("the other end says that it is a %.40q", string(r))
}

// NewSecretText returns 256 random bits, as the text of a secret file.
func NewSecretText() string { return hex.EncodeToString(sys.Random(32)) }

// SecretOf returns the secret that a text from [NewSecretText] stands for.
func SecretOf(text string) *Secret { return &Secret{text} }

// ReadSecret reads a secret file. For the empty name it returns nil, which stands for no secret.
func ReadSecret(file string) (*Secret, error) {
	if file == "" {
		return nil, nil
	}
	text, err := textfile.Read(file, maxSecretFile)
	if errors.Is(err, textfile.ErrTooLong) {
		return nil, fmt.Errorf("secret file %s: %w, over the limit of %d KiB", file, err, maxSecretFile>>10)
	} else if err != nil {
		return nil, fmt.Errorf("secret file %s: %w", file, err)
	}
	text = strings.TrimSpace(text)
	if utf8.RuneCountInString(text) < minSecret {
		return nil, fmt.Errorf("secret file %s: the secret is too short, under %d characters; `pmiserv secret` makes one", file, minSecret)
	}
	// Anything else would differ from one editor to the next, and show only as another secret.
	if strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r == utf8.RuneError || !unicode.IsPrint(r) }) {
		return nil, fmt.Errorf("secret file %s: it must hold one word and no comment, in UTF-8, or in UTF-16 with a byte-order mark; "+
			"`pmiserv secret` makes one", file)
	}
	if err := CheckPrivate(file); err != nil {
		return nil, err
	}
	return &Secret{text}, nil
}

// TLS returns the configuration of an end, client or server, that plays one role and accepts only the other.
func (s *Secret) TLS(own, peer Role) (*tls.Config, error) {
	ownKey, ownErr := s.key(own)
	peerKey, peerErr := s.key(peer)
	if err := errors.Join(ownErr, peerErr); err != nil {
		return nil, err
	}
	// The certificate carries the key, and the role to explain a refusal. It has no dates for a wrong clock to miss.
	template := &x509.Certificate{Subject: pkix.Name{CommonName: string(own)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, ownKey.Public(), ownKey)
	if err != nil {
		return nil, err
	}
	pinned := peerKey.Public().(ed25519.PublicKey)
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: ownKey}},
		ClientAuth:             tls.RequireAnyClientCert,
		CurvePreferences:       []tls.CurveID{tls.X25519}, // A connection keeps the buffers of its handshake, which ML-KEM triples.
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // This skips only the chain to an authority. The pinned key takes its place.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return ErrOtherSecret
			}
			shown := state.PeerCertificates[0]
			if pinned.Equal(shown.PublicKey) {
				return nil
			}
			if role := Role(shown.Subject.CommonName); role != peer {
				return OtherRole(role)
			}
			return ErrOtherSecret
		},
	}, nil
}

func (s *Secret) key(role Role) (ed25519.PrivateKey, error) {
	seed, err := hkdf.Key(sha256.New, []byte(s.text), []byte("muster"), "ed25519 key of the "+string(role), ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(seed), nil
}
