// Package sys is where Muster meets Linux. It gives plain names to the system calls, ioctls and files of /proc and /sys
// that the standard library lacks, so that other packages read as what they do and not as how Linux spells it.
//
//   - The machine: a [System] has its CPUs, GPUs, cgroups and limits.
//   - Other processes: [ReadFamily], [Census] and [OpenFiles] look at them, and [Kill] and [KillGroup] signal them.
//   - This process: its signals, threads and descriptors, and its children, which a [Supervisor] starts.
//   - Pipes, sockets, pseudo-terminals and files in memory.
//
// It decides nothing about jobs. Any goroutine may call it, unless a comment says otherwise. A function that reads /proc
// for every process, or touches a folder that the user names, can block, and is not for an event loop.
//
// A descriptor is a plain int. One that a function returns is the caller's to close, and is closed on exec. One that a
// function takes is only borrowed.
//
// Other packages still name signals and errnos, and the public packages, which cannot import this one, make their own calls.
package sys
