package stack

import (
	"strings"
	"testing"
)

// The scripts of cmd/mpiexec trace real interpreters. These are the forms that would take them long to get.
func TestTheInterpreterGivesWayToPythonsCalls(t *testing.T) {
	for name, test := range map[string]struct{ backtrace, want string }{
		"gdb and a stripped interpreter": {`
#0  clock_nanosleep (clock_id=...) at ../sysdeps/unix/sysv/linux/clock_nanosleep.c:71
#1  0x00000000005d64b4 in ?? ()
#2  0x000000000053acbc in PyObject_Vectorcall ()
#3  0x0000000000647d97 in ?? ()
#4  0x0000000000627d37 in Py_BytesMain ()
#5  0x00007ff3e86ea24a in __libc_start_call_main (main=...) at ../sysdeps/nptl/libc_start_call_main.h:58
#6  0x0000000000627bd1 in _start ()`, "SCRIPT > clock_nanosleep"},
		"gdb and mpi4py": {`
#0  0x00007f01 in poll () from /lib/libc.so.6
#1  0x00007f02 in PMPI_Recv () from /env/lib/libmpi.so.12
#2  0x00007f03 in ?? () from /env/lib/python3.12/site-packages/mpi4py/MPI.cpython-312-x86_64-linux-gnu.so
#3  0x00005504 in _PyEval_EvalFrameDefault (tstate=...) at Python/ceval.c:1621
#4  0x00005505 in Py_RunMain () at Modules/main.c:839`, "SCRIPT > MPI_Recv"},
		"an extension that calls MPI": {`
#0  0x00007f01 PMPI_Allreduce - /lib/libmpi.so.40
#1  0x00007f02 VecNorm - /lib/libpetsc.so
#2  0x00005503 cfunction_call - /usr/bin/python3.11
#3  0x00005504 Py_BytesMain - /usr/bin/python3.11`, "SCRIPT > VecNorm > MPI_Allreduce"},
		"a program that embeds the interpreter": {`
#0  0x00007f01 pause - /lib/libc.so.6
#1  0x00007f02 - /lib/libpython3.11.so.1.0
#2  0x00007f03 PyRun_SimpleFileExFlags - /lib/libpython3.11.so.1.0
#3  0x00005504 steer - /bin/app
#4  0x00005505 main - /bin/app`, "main > steer > SCRIPT > pause"},
		"names that only look like Python's": {`
#0  0x00005501 Pyramid::build() - /bin/pythonic
#1  0x00005502 main - /bin/pythonic`, ""},
	} {
		got := ""
		if parts, isPython := splitAtInterpreter(shorten(parse(test.backtrace))); isPython {
			got = strings.Join(parts.around([]string{"SCRIPT"}, nil).Calls, " > ")
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
