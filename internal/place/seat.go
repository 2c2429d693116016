package place

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A Seat is what one rank gets of its host. Seats share their slices, which are not to be changed.
type Seat struct {
	CPUs []int    // CPUs are ascending. Nil leaves the rank unbound.
	Env  []string // Env overrides the app's variables. All ranks of an app on a node get the same names.
}

// A Machine describes the host that ranks run on. It is asked only what the placement needs.
type Machine interface {
	// CPUs returns how many CPUs the job can keep busy.
	CPUs() int
	// AllowedCPUs returns the affinity mask, ascending.
	AllowedCPUs() ([]int, error)
	// Parts labels each of cpus that has such a part. Those in the same one get the same label, and labels give the order.
	Parts(part spec.Part, cpus []int) map[int]int
	// GPUs returns the devices that can be opened, by vendor, and then in the order that the vendor's runtime starts from.
	GPUs() []spec.GPU
}

// Seats returns a seat for each rank of a launch. The node's own environment limits the GPUs, even where the ranks
// do not inherit it. An error means that the machine does not have what was asked for.
func Seats(machine Machine, how spec.Placement, launch msg.Launch, own spec.Env) ([]Seat, error) {
	machine, how = confine(machine, *cmp.Or(launch.Apps[0].Placement, &how), launch.Lease)
	gpus, err := dealGPUs(machine, how, launch, own)
	if err != nil {
		return nil, err
	}
	cpusFor, err := bind(machine, how, launch, gpus)
	if err != nil {
		return nil, err
	}
	threads := newThreadDealer(machine, how, launch.Neighbors, cpusFor)
	seats := make([]Seat, len(launch.Ranks))
	var setsThreads bool
	apps := spec.AppNumbers(launch.Apps, launch.Ranks)
	for local, number := range apps {
		if local == 0 || number != apps[local-1] {
			app := launch.Apps[number]
			setsThreads = wantsThreads(how, app, launch.Neighbors)
		}
		seat := Seat{CPUs: cpusFor(launch.Turns[local]), Env: bindingEnv(how)}
		if setsThreads {
			seat.Env = append(seat.Env, threadsSetting(threads.countFor(seat.CPUs)))
		}
		seat.Env = append(seat.Env, gpus.settings(launch.Turns[local])...)
		seat.Env = append(seat.Env, torchEnv(how, launch, local)...)
		seats[local] = seat
	}
	return seats, nil
}

func bind(machine Machine, how spec.Placement, launch msg.Launch, gpus gpuDeals) (binding, error) {
	how, err := forRanks(machine, how, launch.Neighbors)
	if err != nil {
		return nil, err
	}
	cpusFor, err := newBinding(machine, how)
	if err != nil {
		return nil, err
	}
	if cpusFor, err = ranked(machine, how, cpusFor, launch.Turns); err != nil {
		return nil, err
	}
	return bindNearGPUs(machine, how, gpus, cpusFor)
}

// SeatsElsewhere returns what can be told of the seats without a look at their machine: CPUs only if the user listed them.
func SeatsElsewhere(how spec.Placement, launch msg.Launch) []Seat {
	seats := make([]Seat, len(launch.Ranks))
	for local, app := range spec.AppNumbers(launch.Apps, launch.Ranks) {
		env := bindingEnv(how)
		if how.Threads > 0 && wantsThreads(how, launch.Apps[app], launch.Neighbors) {
			env = append(env, threadsSetting(how.Threads))
		}
		seats[local].Env = slices.Concat(env, torchEnv(how, launch, local))
		if how.CPULists != nil {
			seats[local].CPUs = how.CPULists[launch.Turns[local]%len(how.CPULists)]
		} else if !how.Binds() && how.Within == nil {
			seats[local].CPUs = how.CPUSet
		}
	}
	return seats
}

func bindingEnv(how spec.Placement) []string {
	if how.Binds() {
		return []string{"HYDRA_USER_PROVIDED_BINDING=1"} // MPICH reads this variable.
	}
	return nil
}
