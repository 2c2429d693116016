package place

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A gpuDeal shares the visible GPUs among the ranks of one app. The zero value leaves them alone.
type gpuDeal struct {
	each   int
	masks  []mask
	leased []int    // In a pool, only these entries of a mask are dealt, unless there are none.
	fixed  []string // fixed has the settings that are the same for every rank.
}

// gpuDeals has the deal of each rank of a launch, by its turn.
type gpuDeals struct {
	byTurn map[int]*gpuDeal
	first  *gpuDeal // first stands for the ranks of other launches.
}

func dealGPUs(machine Machine, how spec.Placement, launch msg.Launch, own spec.Env) (gpuDeals, error) {
	if how.GPUs == nil {
		return gpuDeals{first: &gpuDeal{}}, nil
	}
	deals, byApp := gpuDeals{byTurn: map[int]*gpuDeal{}, first: &gpuDeal{}}, map[int]*gpuDeal{}
	var installed []spec.GPU
	if *how.GPUs > 0 {
		installed = machine.GPUs()
	}
	for local, app := range spec.AppNumbers(launch.Apps, launch.Ranks) {
		if byApp[app] == nil {
			deal, err := newGPUDeal(gpuView{installed, slices.Concat(launch.Apps[app].Whole().Env, own)}, how)
			if err != nil {
				return deals, fmt.Errorf("-gpus-per-proc %d: %w", *how.GPUs, err)
			}
			if launch.Lease != nil {
				deal.leased = launch.Lease.GPUs
			}
			byApp[app] = deal
		}
		deals.byTurn[launch.Turns[local]] = byApp[app]
		if local == 0 {
			deals.first = byApp[app]
		}
	}
	return deals, nil
}

func newGPUDeal(view gpuView, how spec.Placement) (*gpuDeal, error) {
	deal := &gpuDeal{each: *how.GPUs}
	if deal.each == 0 {
		for _, variable := range []string{cudaDevices, hipDevices, rocrDevices, zeDevices} {
			deal.fixed = append(deal.fixed, variable+"=-1") // An empty value would mean all devices to some runtimes.
		}
		return deal, nil
	}
	var err error
	if deal.masks, err = view.masks(followsGPUs(how)); err != nil {
		return nil, err
	}
	renumbered := strings.Join(numbers(min(deal.each, len(deal.masks[0].devices))), ",")
	for _, m := range deal.masks {
		if len(m.devices) < deal.each {
			return nil, fmt.Errorf("too few GPUs are visible (%s=%s)", m.variable, strings.Join(m.devices, ","))
		}
		for _, variable := range m.countingWithin {
			deal.fixed = append(deal.fixed, variable+"="+renumbered)
		}
		deal.fixed = append(deal.fixed, m.companions...)
	}
	return deal, nil
}

func (deals gpuDeals) of(turn int) *gpuDeal {
	if deal := deals.byTurn[turn]; deal != nil {
		return deal
	}
	return deals.first
}

// share returns a rank's entries of a mask.
func (d *gpuDeal) share(m mask, turn int) []string {
	devices := make([]string, d.each)
	for i := range devices {
		entry := turn*d.each + i
		if len(d.leased) > 0 {
			entry = d.leased[entry%len(d.leased)]
		}
		devices[i] = m.devices[entry%len(m.devices)]
	}
	return devices
}

// settings returns the variables that give a rank its GPUs.
func (deals gpuDeals) settings(turn int) (env []string) {
	deal := deals.of(turn)
	for _, m := range deal.masks {
		env = append(env, m.variable+"="+strings.Join(deal.share(m, turn), ","))
	}
	return append(env, deal.fixed...)
}

// cpusNear returns the CPUs that are near any of a rank's GPUs, in no order. It returns none if that is unknown.
func (deals gpuDeals) cpusNear(turn int) (cpus []int) {
	deal := deals.of(turn)
	for _, m := range deal.masks {
		for _, device := range deal.share(m, turn) {
			cpus = append(cpus, m.near[device]...)
		}
	}
	return cpus
}
