package tcplink

import (
	"crypto/tls"
	"errors"

	"github.com/muster/muster/internal/trust"
)

// A Service is what a port is for. Each has its own keys, so the clients of one never get into another.
type Service int

// The services.
const (
	Resident Service = iota // pmiserv serve
	Launch                  // pmiserv serve -allow-launch
	Callback                // a job that waits for its agents
)

func (s Service) roles() (server, client trust.Role) {
	switch s {
	case Launch:
		return trust.LaunchServer, trust.LaunchClient
	case Callback:
		return trust.CalledJob, trust.CallingAgent
	}
	return trust.ResidentServer, trust.ResidentClient
}

func (s Service) serverTLS(secret *trust.Secret) (*tls.Config, error) { return secret.TLS(s.roles()) }

func (s Service) clientTLS(secret *trust.Secret) (*tls.Config, error) {
	server, client := s.roles()
	return secret.TLS(client, server)
}

// explainRole puts the error of a client that has come to the wrong kind of server in a user's terms.
func explainRole(err error) error {
	switch role, _ := errors.AsType[trust.OtherRole](err); trust.Role(role) {
	case trust.LaunchServer:
		return errors.New("the server runs with -allow-launch, so it starts ranks for mpiexec and serves nothing else")
	case trust.ResidentServer:
		return errors.New("the server runs without -allow-launch, so it starts no ranks")
	}
	return err
}
