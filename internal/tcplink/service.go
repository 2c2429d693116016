package tcplink

import (
	"crypto/tls"
	"errors"

	"github.com/muster/muster/internal/trust"
)

// A Service is what a port is for. Each has its own keys, so the clients of one never get into another.
type Service int

// These are the services.
const (
	Resident Service = iota // The port is that of pmiserv serve.
	Launch                  // The port is that of pmiserv serve -allow-launch.
	Callback                // The port is that of a job that waits for its agents.
)

func (s Service) roles() (listening, dialling trust.Role) {
	switch s {
	case Launch:
		return trust.LaunchServer, trust.LaunchClient
	case Callback:
		return trust.CalledJob, trust.CallingAgent
	}
	return trust.ResidentServer, trust.ResidentClient
}

// listeningTLS returns nil without a secret.
func (s Service) listeningTLS(secret *trust.Secret) (*tls.Config, error) {
	if secret == nil {
		return nil, nil
	}
	listening, dialling := s.roles()
	return secret.TLS(listening, dialling)
}

// diallingTLS returns nil without a secret.
func (s Service) diallingTLS(secret *trust.Secret) (*tls.Config, error) {
	if secret == nil {
		return nil, nil
	}
	listening, dialling := s.roles()
	return secret.TLS(dialling, listening)
}

// explainRole puts the error of a client that has come to the wrong kind of server in a user's terms.
func explainRole(err error) error {
	role, _ := errors.AsType[trust.OtherRole](err)
	switch trust.Role(role) {
	case trust.LaunchServer:
		return errors.New("the server runs with -allow-launch, so it starts ranks for mpiexec and serves nothing else")
	case trust.ResidentServer:
		return errors.New("the server runs without -allow-launch, so it starts no ranks")
	}
	return err
}
