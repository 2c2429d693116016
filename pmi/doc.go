// Package pmi lets a Go program be a rank of a parallel job.
//
// [Init] finds the process manager that started the program, such as Muster's mpiexec or MPICH's Hydra, and speaks
// PMI-1 to it. Through it the ranks learn their numbers and exchange what they need to reach each other. PMI is for
// setting a job up, and too slow for its messages. A program that was started alone is rank 0 of 1.
//
// # Goroutines and contexts
//
// A [Client] is safe for concurrent use. Its requests take turns, so one that is made during a barrier waits for that
// barrier to end. [Client.Abort] does not wait, nor does a get or a put that needs no request.
//
// A call returns when its context ends. The request may still take effect, and the Client remains usable.
//
// # Collectives
//
// Every rank of the group must call [Client.Barrier] and [Client.Allgather] equally often and in the same order.
// Concurrent calls run in the order in which they were made. A call counts unless its context had ended before it
// began: if it is cancelled later, the rank still does its part, so that the group stays in step. Do not repeat it.
//
// Under mpiexec -restart rank, a new process cannot take up its predecessor's series of Allgather calls: they fail with
// [ErrOutOfStep] from then on. A program that is to outlive a restart uses Put, Barrier and Get, with its own round
// numbers in the keys.
//
// # Under Muster
//
// At each barrier Muster shares a read-only snapshot of the group's space with the ranks of a node. A get looks among
// the rank's own puts since that barrier, then in the snapshot, and asks the server only if the key is in neither.
// There is no snapshot over TCP (-pmi-port), nor if the process cannot take or read it, as when it is out of
// descriptors. Gets then go to the server.
//
// Puts into the group's space are held, and sent together at the next barrier or Finalize, or before a call by which
// they could be seen, such as [Space.Walk], [Client.Publish] or [Client.Spawn]. At most 4 MiB are held. A rank that puts
// more sends them early, and does without the snapshot until its next barrier.
//
// # Keys and values
//
// PMI has no escapes, and this package adds none, so that ranks in other languages read the same text. What would not
// arrive unchanged is refused with an error, before it is sent. [Client.Allgather] takes any bytes under any server.
//
//	          Under Muster, or alone                Under another server, also
//	a key     1 to 1,024 bytes, no space            under its limit (usually 64), no = or \
//	a value   up to 65,536 bytes                    under its limit (usually 1,024), not empty, no space or \
//
// Nothing may hold a line feed or a NUL. Keys that start with PMI_ or muster-gather- cannot be put.
//
// What the server cannot do gives an error that matches [errors.ErrUnsupported].
package pmi
