package node

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/hostlist"
	"github.com/muster/muster/internal/mapping"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// spawnKeys reads a spawn's info keys for hosts and mapping. The job does no I/O, and a file may be on this host alone.
type spawnKeys struct {
	dir       string         // from which relative names start
	placement spec.Placement // of the spawner's node
}

// read reports the spawn with what its keys ask for, or with why that cannot be done.
func (k spawnKeys) read(tasks *Tasks, request msg.Spawn, report func(msg.Report)) {
	mayBlock := slices.ContainsFunc(request.Commands, func(command msg.Command) bool {
		return command.Info["hostfile"] != "" || command.Info["map_by"] != ""
	})
	if !mayBlock {
		report(k.completed(request))
		return
	}
	tasks.InTurn(func() { request = k.completed(request) }, func() { report(request) })
}

func (k spawnKeys) completed(request msg.Spawn) msg.Spawn {
	entries := 0
	for i := range request.Commands {
		command := &request.Commands[i]
		var err error
		command.Hosts, err = k.hosts(command.Info)
		entries += len(command.Hosts)
		if entries > spec.MaxHosts {
			err = fmt.Errorf("its host lists have more entries than the limit of %d", spec.MaxHosts)
		}
		if err = cmp.Or(err, checkSupported(command.Info), k.readMapping(command)); err != nil {
			return msg.Spawn{Proc: request.Proc, ID: request.ID, Refusal: err.Error()}
		}
	}
	return request
}

func (k spawnKeys) hosts(info map[string]string) ([]spec.Host, error) {
	if list := cmp.Or(info["host"], info["hosts"]); list != "" {
		return hostlist.Parse(list)
	}
	name := info["hostfile"]
	if name == "" {
		return nil, nil
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(k.dir, name)
	}
	if file, err := os.Stat(name); err == nil && !file.Mode().IsRegular() { // A pipe could block for ever.
		return nil, fmt.Errorf("%s: not a regular file", name)
	}
	return hostlist.File{Name: name, IsSequence: info["mapper"] == "seq" || strings.EqualFold(info["map_by"], "seq")}.Read()
}

func checkSupported(info map[string]string) error {
	switch {
	case info["ompi_preload_binary"] != "" || info["ompi_preload_files"] != "":
		return errors.New("files are not preloaded; copy them to each host first")
	case info["ompi_stdin_target"] != "":
		return errors.New("ompi_stdin_target is not supported: spawned ranks get no stdin")
	case !slices.Contains([]string{"", "round_robin", "ppr", "seq"}, info["mapper"]):
		return fmt.Errorf("the mapper %.80s is not supported; use map_by", info["mapper"])
	}
	return nil
}

func (k spawnKeys) readMapping(command *msg.Command) error {
	var request mapping.Request
	isAsked := false
	for _, key := range []struct {
		name string
		read func(string) error
	}{{"map_by", request.MapBy}, {"rank_by", request.RankBy}, {"bind_to", request.BindTo}} {
		if value := command.Info[key.name]; value != "" {
			isAsked = true
			if err := key.read(value); err != nil {
				return fmt.Errorf("%s=%.200s: %w", key.name, value, err)
			}
		}
	}
	switch how := request.Mapping; {
	case !isAsked:
		return nil
	case how.File != "" || how.SkipsOwnHost || how.KeepsToSlots:
		return errors.New("map_by takes no FILE, NOLOCAL or NOOVERSUBSCRIBE in a spawn; name the hosts with the key host or hostfile")
	}
	request.CPUSet = k.placement.CPUSet
	placement, err := request.Placement(k.placement)
	if err != nil {
		return err
	}
	if request.SaysHowToBind() {
		command.Placement = &placement
	}
	command.Dealing, err = dealingOf(request, placement)
	return err
}

// dealingOf takes all hosts to be like this one.
func dealingOf(request mapping.Request, placement spec.Placement) (*spec.Dealing, error) {
	countParts := func(part spec.Part) (int, error) { return place.CountParts(sys.This(), part, placement) }
	dealing, err := request.Dealing(countParts)
	parts := 1
	if part := request.Mapping.Part(); err == nil && part != "" && request.Mapping.PerPart > 0 {
		parts, err = countParts(part)
	}
	dealing.PerHost = request.Mapping.PerPart * parts
	return &dealing, err
}
