package ssh

import (
	"bufio"
	"context"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/launch/callback"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/spec"
)

// Some stand-ins for ssh pass no stdin on, such as the kubectl exec that Kubeflow gives to Open MPI. Then nothing can be sent to
// the host, and a secret must not stand in a command line. So the agent, which has to be installed there, listens, and prints an
// invitation on its stdout.

// ListenArgument after [launch.AgentFlag] says that the agent gets its link from [AwaitCall].
const ListenArgument = "listen"

const invitationMark = "muster-invitation: "

var errNoStdin = errors.New("has ended without running Muster's script; it must pass its stdin on")

//go:embed listener.sh
var listenerScript string

// listenerWords follow remoteCommand, and are quoted for the shell that runs that.
func listenerWords(self *launch.Build, cluster spec.Cluster) []string {
	path := self.Path
	if cluster.Hybrid {
		path = filepath.Base(path)
	}
	script := launch.Script([][2]string{
		{"path", path}, {"owner", strconv.FormatUint(uint64(self.Owner), 10)}, {"flag", launch.AgentFlag}, {"listen", ListenArgument},
	}, listenerScript)
	return []string{"-c", "'" + strings.ReplaceAll(script, "'", `'\''`) + "'"}
}

// callListener leaves the login running, since the agent's end ends it.
func callListener(ctx context.Context, l *login) (*link.Link, error) {
	for lines := bufio.NewScanner(io.LimitReader(l, maxLoginNoise)); lines.Scan(); {
		text, isInvitation := strings.CutPrefix(lines.Text(), invitationMark)
		var invitation callback.Invitation
		if !isInvitation || json.Unmarshal([]byte(text), &invitation) != nil {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, invitation.HostTimeout)
		defer cancel()
		called, err := invitation.Call(ctx, "")
		if err != nil {
			return nil, fmt.Errorf("%s passes no stdin on, and the agent's port cannot be reached: %w", l.program, err)
		}
		go func() {
			_, _ = io.Copy(io.Discard, l) // The link tells how the agent has ended.
			_ = l.Close()
		}()
		return called, nil
	}
	return nil, errors.New(l.reason(""))
}

// AwaitCall returns the link of an agent whose launcher has given it no stdin.
func AwaitCall() (*link.Link, error) {
	board, err := callback.NewSwitchboard(spec.Cluster{HostTimeout: spec.DefaultHostTimeout})
	if err != nil {
		return nil, err
	}
	defer board.Close()
	text, _ := json.Marshal(board.Invitation) // It has only strings and numbers.
	if _, err := fmt.Println("\n" + invitationMark + string(text)); err != nil {
		return nil, err
	}
	select {
	case call := <-board.Calls:
		return call.Accept(), nil
	case <-time.After(spec.DefaultHostTimeout):
		return nil, errors.New("mpiexec has not called")
	}
}
