// Package comm lets the ranks of a parallel job send each other messages, and lets a rank that is killed catch up alone.
//
// [Init] joins the job under Muster's mpiexec or pmiserv join, under MPICH's Hydra, or alone. Ranks of one node then talk through
// shared memory, and others by TCP. The manual's page docs/comm.md leads from an empty file to a program that outlives its ranks.
//
// # The budget
//
// A send does not wait for its receive while the receiver has less than a budget of this sender's messages that it has not
// received. The budget is 256 MiB divided by the number of ranks, but at least 256 KiB and at most 64 MiB. Each message counts for its
// length and 64 bytes. A message that would pass the budget waits until there is room, or until a receive waits for it.
//
// # Goroutines and contexts
//
// A World is safe for concurrent use. A call returns when its context ends, and then no message is lost or sent in half.
//
// # Collectives
//
// Every rank must call the same collectives in the same order. Their messages match no receive of the program's. Once one has failed
// on a rank, as when its context has ended, all later ones fail there. Send and Recv still work.
//
// # When a rank dies
//
// By default mpiexec ends the job. If it is told to let the others run on, a call that names the dead rank fails with [ErrPeerGone],
// and so does every collective and every receive from [AnySource] that would have to wait.
//
// Under mpiexec -restart rank, the rank starts again from its last [World.Checkpoint] and gets its messages again, while the others
// wait for it. The program must then keep these rules:
//
//   - What it sends and which calls it makes depend only on its checkpoint, and on what its calls return.
//   - It learns that a context has ended from a call's error, and not from the context. A replay repeats those errors, and until it has
//     caught up no context ends any other call.
//   - Its goroutines never overlap two sends to one rank, two receives that could take one message, a collective with a send or
//     another collective, or a Checkpoint with any call. Such a call fails with [ErrOverlap].
//
// A replay that sends anything else than before fails the job.
package comm
