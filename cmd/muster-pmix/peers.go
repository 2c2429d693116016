//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/pmi/nodemap"
)

// meetingOf returns nil if all members are of this job.
func (h *helper) meetingOf(kind string, members []process) *msg.Meeting {
	var peers, named []string
	for _, p := range members {
		if peer, _ := h.peerProcOf(p); peer != "" {
			peers = append(peers, peer)
		}
		named = append(named, fmt.Sprint(p.namespace, ":", p.rank))
	}
	if peers == nil {
		return nil
	}
	slices.Sort(peers)
	slices.Sort(named)
	name := sha256.Sum256(fmt.Append(nil, kind, slices.Compact(named))) // Users see it, and namespaces are secret.
	return &msg.Meeting{Name: fmt.Sprintf("%x", name[:12]), Peers: slices.Compact(peers), IsConnect: kind == connectKind}
}

// peerProcOf returns the other job that has a process, or "" for this one, and what the process is called in its job.
func (h *helper) peerProcOf(p process) (peer string, proc msg.Proc) {
	ofJob, group := pmix.ParseNamespace(p.namespace)
	if ofJob != h.jobNamespace {
		peer = ofJob
	}
	return peer, msg.Proc{Group: group, Rank: int(p.rank)}
}

// registerPeer describes another job's group as if none of its ranks were on this host, since the two jobs share no memory.
// If that fails, the ranks here get an error when they ask about the group.
func (h *helper) registerPeer(group msg.PeerGroup) {
	nodes, err := nodemap.Parse(group.Map, group.Size)
	if err != nil {
		return
	}
	described := pmix.Register{
		Group: group.Group, Namespace: pmix.Namespace(group.Job, group.Group), Size: group.Size, Universe: group.Size,
		HostNames: group.HostNames, Apps: []pmix.RegisteredApp{{Size: group.Size}},
	}
	var memory arena
	defer memory.free()
	info, count := memory.infos(h.describe(described, nodes, h.folder))
	C.register_namespace(memory.string(described.Namespace), 0, info, count)
	h.peerNamespaces[group.Job] = append(h.peerNamespaces[group.Job], described.Namespace)
}

func (h *helper) forgetPeer(job string) {
	for _, namespace := range h.peerNamespaces[job] {
		h.deregisterLater(namespace)
	}
	delete(h.peerNamespaces, job)
}
