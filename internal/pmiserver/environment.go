package pmiserver

import (
	"cmp"
	"strconv"

	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/spec"
)

// isOwnVariable reports whether the service alone decides if a rank has this variable, and its value.
func isOwnVariable(name string) bool {
	switch name {
	case "PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_PORT", "PMI_ID", "PMI_SPAWNED", "PMI_HOSTNAME", "MPI_LOCALNRANKS", "MPI_LOCALRANKID":
		return true
	}
	return false
}

func (s *Service) groupEnv(g *node.Group, env spec.Env) spec.Env {
	env = env.Without(isOwnVariable)
	env = append(env, "PMI_HOSTNAME="+cmp.Or(s.config.Options.Name, s.config.Hostname), "MPI_LOCALNRANKS="+strconv.Itoa(len(g.Ranks)))
	if g.Parent != "" {
		env = append(env, "PMI_SPAWNED=1")
	}
	if s.port != nil {
		return append(env, "PMI_PORT="+s.port.config.Address)
	}
	return append(env, "PMI_SIZE="+strconv.Itoa(g.Size))
}

// RankEnv is part of [node.Service]. The keeper adds PMI_FD.
func (s *Service) RankEnv(r *node.Rank) spec.Env {
	identity := "PMI_RANK=" + strconv.Itoa(r.Proc.Rank)
	if s.port != nil {
		identity = "PMI_ID=" + strconv.Itoa(s.port.Admit(r))
	}
	return spec.Env{identity, "MPI_LOCALRANKID=" + strconv.Itoa(r.Local)}
}
