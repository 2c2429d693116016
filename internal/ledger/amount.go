package ledger

// An amount is a count of slots and GPUs on one host.
type amount struct{ slots, gpus int }

func (h Host) whole() amount     { return amount{h.Slots, h.GPUs} }
func (h Holding) amount() amount { return amount{len(h.Slots), len(h.GPUs)} }

func (a amount) plus(b amount) amount   { return amount{a.slots + b.slots, a.gpus + b.gpus} }
func (a amount) minus(b amount) amount  { return amount{a.slots - b.slots, a.gpus - b.gpus} }
func (a amount) times(n int) amount     { return amount{a.slots * n, a.gpus * n} }
func (a amount) atMost(b amount) amount { return amount{min(a.slots, b.slots), min(a.gpus, b.gpus)} }
func (a amount) covers(b amount) bool   { return a.slots >= b.slots && a.gpus >= b.gpus }
func (a amount) hasSlot() bool          { return a.slots > 0 }

// holds returns how often another amount, which has a slot, goes into it.
func (a amount) holds(b amount) int {
	if b.gpus == 0 {
		return a.slots / b.slots
	}
	return min(a.slots/b.slots, a.gpus/b.gpus)
}

// numbers say which of a host's slots, or of its GPUs, are taken.
type numbers []bool

// take prefers neighbours, since those are the likeliest to share a socket. That many must be free.
func (isTaken numbers) take(count int) (taken []int) {
	start, run := 0, 0
	for number := 0; number < len(isTaken) && run < count; number++ {
		run++
		if isTaken[number] {
			start, run = number+1, 0
		}
	}
	if run < count {
		start = 0
	}
	for number := start; len(taken) < count; number++ {
		if !isTaken[number] {
			isTaken[number] = true
			taken = append(taken, number)
		}
	}
	return taken
}

func (isTaken numbers) giveBack(taken []int) {
	for _, number := range taken {
		isTaken[number] = false
	}
}
