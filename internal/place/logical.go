package place

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/spec"
)

// A numbering finds the CPUs that a [spec.Logical] names.
type numbering struct {
	unit    spec.Part
	all     [][]int   // the CPUs of each unit of the machine
	sockets [][][]int // the same for each socket
}

func newNumbering(machine Machine, cpus []int, countsThreads bool) numbering {
	n := numbering{unit: spec.Core}
	if countsThreads {
		n.unit = spec.Thread
	}
	cpus = inStructuralOrder(machine, cpus)
	units := machine.Parts(n.unit, cpus)
	n.all = divide(cpus, units).cpus
	for _, socket := range divide(cpus, machine.Parts(spec.Socket, cpus)).cpus {
		n.sockets = append(n.sockets, divide(socket, units).cpus)
	}
	return n
}

// cpusOf returns them ascending.
func (n numbering) cpusOf(list []spec.Logical) (cpus []int, err error) {
	for _, named := range list {
		units, where := n.all, ""
		if named.Socket >= len(n.sockets) {
			return nil, fmt.Errorf("there is no socket %d: this job may use only %d", named.Socket, len(n.sockets))
		} else if named.Socket != spec.AnySocket {
			units, where = n.sockets[named.Socket], fmt.Sprint(" in socket ", named.Socket)
		}
		if named.Numbers == nil {
			cpus = append(cpus, slices.Concat(units...)...)
		}
		for _, number := range named.Numbers {
			if number >= len(units) {
				return nil, fmt.Errorf("there is no %s %d%s: this job may use only %d, which count from 0", n.unit, number, where, len(units))
			}
			cpus = append(cpus, units[number]...)
		}
	}
	slices.Sort(cpus)
	return slices.Clip(slices.Compact(cpus)), nil
}

func bindLogically(machine Machine, how spec.Placement) (binding, error) {
	how.Within = nil // The lists count as it does.
	cpus, err := usableCPUs(machine, how)
	if err != nil {
		return nil, err
	}
	n, lists := newNumbering(machine, cpus, how.CountsThreads), make([][]int, len(how.LogicalLists))
	for i, list := range how.LogicalLists {
		lists[i], err = n.cpusOf(list)
		if err != nil {
			return nil, err
		}
	}
	return func(turn int) []int { return lists[turn%len(lists)] }, nil
}
