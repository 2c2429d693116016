package loop

// A Queue does work that may block one piece at a time and in order. However many wait, they take one thread.
type Queue struct {
	Loop Loop

	waiting []piece // The first is under way.
}

type piece struct{ work, then func() }

// Go is [Loop.Go], once all earlier work has ended.
func (q *Queue) Go(work, then func()) {
	q.waiting = append(q.waiting, piece{work, then})
	if len(q.waiting) == 1 {
		q.beginFirst()
	}
}

func (q *Queue) beginFirst() {
	first := q.waiting[0]
	q.Loop.Go(first.work, func() {
		q.waiting[0] = piece{}
		q.waiting = q.waiting[1:]
		if len(q.waiting) > 0 {
			q.beginFirst()
		}
		first.then()
	})
}
