package comm

import "bytes"

// longestRelayed is the longest part of an AllToAll that other ranks pass on. A longer one is worth a message and a link of its own.
const longestRelayed = 2 << 10

// allToAll relays the short parts, each with a last byte that tells it from the empty notice of a long one. The long ones then go
// straight to their ranks, at one distance after another.
func (r round) allToAll(parts [][]byte) ([][]byte, error) {
	if err := r.checkCount(parts); err != nil {
		return nil, err
	}
	relayed := make([][]byte, r.size)
	for distance := range relayed {
		if part := parts[r.after(distance)]; len(part) <= longestRelayed {
			relayed[distance] = append(part[:len(part):len(part)], 0)
		}
	}
	if err := r.relay(relayed); err != nil {
		return nil, err
	}

	all := make([][]byte, r.size)
	all[r.rank] = bytes.Clone(parts[r.rank])
	for distance := 1; distance < r.size; distance++ {
		to, from, short := r.after(distance), r.after(-distance), relayed[distance]
		sendsLong, getsLong := len(parts[to]) > longestRelayed, len(short) == 0
		if !getsLong {
			all[from] = short[: len(short)-1 : len(short)-1]
		}
		var err error
		switch {
		case sendsLong && getsLong:
			all[from], err = r.swap(to, parts[to], from, nil)
		case sendsLong:
			err = r.sendTo(to, parts[to])
		case getsLong:
			all[from], err = r.receiveFrom(from, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// relay is Bruck's: each part goes forward by one bit of its distance at a step. Before it, a part's index is the distance to the
// rank that it is for. After it, that is the distance from the rank that it has come from.
func (r round) relay(parts [][]byte) error {
	for bit := 1; bit < r.size; bit *= 2 {
		var distances []int
		var moving [][]byte
		for distance, part := range parts {
			if distance&bit != 0 {
				distances, moving = append(distances, distance), append(moving, part)
			}
		}
		got, err := r.swap(r.after(bit), pack(moving), r.after(-bit), nil)
		if err != nil {
			return err
		}
		moving, err = unpack(moving[:0], got, len(distances))
		if err != nil {
			return err
		}
		for i, distance := range distances {
			parts[distance] = moving[i]
		}
	}
	return nil
}
