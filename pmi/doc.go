// Package pmi lets a Go program be a rank of a parallel job.
//
// [Init] finds the process manager that started the program, such as Muster's mpiexec or MPICH's Hydra, and speaks
// PMI-1 to it. Through it the ranks learn their numbers and exchange what they need to reach each other. PMI is for
// setting a job up, and too slow for its messages. A program that was started alone is rank 0 of 1.
//
// # Goroutines and contexts
//
// A [Client] is safe for concurrent use. Its requests take turns, so one that is made during a barrier waits for that
// barrier to end. Only [Client.Abort] does not wait.
//
// A call returns when its context ends. The request may still take effect, and the Client remains usable.
//
// # Collectives
//
// Every rank of the group must call [Client.Barrier] and [Client.Allgather] equally often and in the same order.
// Concurrent calls run in the order in which they were made. A call counts unless its context had ended before it
// began: if it is cancelled later, the rank still does its part, so that the group stays in step. Do not repeat it.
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
