package place

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// torchEnv returns what torchrun would tell a rank. Only the job knows where the ranks meet, so it has added that itself.
func torchEnv(how spec.Placement, launch msg.Launch, local int) []string {
	if !how.Torch || launch.Parent != "" { // A spawned group would meet at the first group's port.
		return nil
	}
	rank, size, node := strconv.Itoa(launch.Ranks[local]), strconv.Itoa(launch.Size), strconv.Itoa(launch.Share)
	runID, _ := launch.Apps[0].Env.Lookup("TORCHELASTIC_RUN_ID")
	return []string{
		"RANK=" + rank, "WORLD_SIZE=" + size,
		"LOCAL_RANK=" + strconv.Itoa(local), "LOCAL_WORLD_SIZE=" + strconv.Itoa(len(launch.Ranks)),
		"GROUP_RANK=" + node, "GROUP_WORLD_SIZE=" + strconv.Itoa(launch.Shares),
		"NODE_RANK=" + node, // torchrun does not set this, but Lightning may read it first.
		"ROLE_NAME=default", "ROLE_RANK=" + rank, "ROLE_WORLD_SIZE=" + size,
		"TORCHELASTIC_RUN_ID=" + cmp.Or(runID, "none"), // Without one, Lightning works out its rank by itself, or from Slurm.
		"TORCHELASTIC_RESTART_COUNT=" + strconv.Itoa(launch.Restarts),
		"TORCHELASTIC_MAX_RESTARTS=" + strconv.Itoa(launch.MaxRestarts),
		"TORCHELASTIC_USE_AGENT_STORE=False", // With True, rank 0 would wait for torchrun's store instead of serving one.
	}
}

// TorchVariables returns the names that -torch puts into a seat.
func TorchVariables() []string {
	names := torchEnv(spec.Placement{Torch: true}, msg.Launch{Ranks: []int{0}, Apps: []spec.App{{}}}, 0)
	for i, entry := range names {
		names[i], _, _ = strings.Cut(entry, "=")
	}
	return names
}
