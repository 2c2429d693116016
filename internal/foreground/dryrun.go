package foreground

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/shell"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/kvs"
)

// Describe returns where each rank of a job would run, on which CPUs, its command, and this host's tuning.
// It starts nothing: it begins the job, and seats the ranks of each order that a node would have got.
// An error comes with its exit status.
func Describe(what spec.Job, in *Membership) (text string, status int, err error) {
	hostname, err := os.Hostname()
	if err != nil {
		return "", msg.StatusInternal, err
	}
	var out strings.Builder
	plan, own := place.New(what, hostname), spec.Env(os.Environ())
	for _, order := range firstOrders(what, plan) {
		launch, isLaunch := order.Order.(msg.Launch)
		if !isLaunch {
			continue
		}
		where := plan.Hosts[order.Node]
		launch.Lease = in.leaseOn(where)
		how := cmp.Or(where.Placement, &what.Node.Placement)
		seats := place.SeatsElsewhere(*how, launch)
		if where.Local {
			seats, err = place.Seats(sys.This(), *how, launch, own)
			if err != nil {
				return "", msg.StatusUsage, err
			}
		}
		out.WriteString("host " + console.Printable(strings.TrimPrefix(where.User+"@"+where.Name, "@")))
		if what.Cliques > 1 {
			fmt.Fprintf(&out, ", node %d", order.Node)
		}
		out.WriteString(": " + numbered("rank", launch.Ranks) + "\n")
		describeRanks(&out, launch, seats, own, how.Binds() || how.Within != nil)
		if where.Local {
			describeTuning(&out, what.Node, launch)
		}
	}
	return out.String(), 0, nil
}

// firstOrders answers a question for a port with 0, which is not shown, since the port is found only at the launch.
func firstOrders(what spec.Job, plan place.Plan) []job.Order {
	j := job.New("muster", what, plan, kvs.NewStore(spec.MaxStoredBytes))
	orders := j.Step(time.Now(), job.Begin{}).Orders
	if at := slices.IndexFunc(orders, func(o job.Order) bool { return o.Order == msg.Open{WantsPort: true} }); at >= 0 {
		return j.Step(time.Now(), job.Reported{Node: orders[at].Node, Report: msg.FreePort{}}).Orders
	}
	return orders
}

func describeRanks(out *strings.Builder, launch msg.Launch, seats []place.Seat, inherited spec.Env, binds bool) {
	var changed spec.Env
	apps := spec.AppNumbers(launch.Apps, launch.Ranks)
	for local, seat := range seats {
		app := launch.Apps[apps[local]]
		if local == 0 || apps[local] != apps[local-1] {
			changed = slices.DeleteFunc(slices.Clone(app.Whole().Env), func(entry string) bool {
				name, _, _ := strings.Cut(entry, "=")
				_, isSeats := spec.Env(seat.Env).Lookup(name)
				return isSeats || entry == "MASTER_PORT=0" || slices.Contains(inherited, entry)
			})
		}
		binding := "unbound"
		if seat.CPUs != nil {
			binding = numbered("CPU", seat.CPUs)
		} else if binds {
			binding = "bound by its host"
		}
		fmt.Fprintf(out, "  rank %d, %s: %s\n", launch.Ranks[local], binding, shell.Command(app.Dir, slices.Concat(changed, seat.Env), app.Args))
	}
}

func numbered(noun string, numbers []int) string {
	if len(numbers) > 1 {
		noun += "s"
	}
	return noun + " " + spec.Ranges(numbers)
}
