package program_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/testenv"
)

// installations makes prefixes of empty libraries, and programs that link them.
const installations = `
echo 'int main(void) { return 0; }' >empty.c
cc -c -fPIC empty.c
elf() { out=$1; shift; mkdir -p "$(dirname "$out")"; cc -o "$out" empty.o -Wl,--no-as-needed,--allow-shlib-undefined "$@" 2>/dev/null; }
library() { name=$1; shift; elf "$name" -shared -Wl,-soname,"${name##*/}" "$@"; }
script() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; chmod +x "$1"; }

library ompi/lib/libpmix.so.2
library ompi/lib/libmpi.so.40
library mpich/lib/libmpi.so.12
library ompi4/lib/libmpi.so.40
library ompi4/lib/libopen-rte.so.40
library ompi9/lib/libopen-pal.so.90
library ompi9/lib/libmpi.so.90 ompi9/lib/libopen-pal.so.90
library ubuntu/lib/libpmix.so.2
library ubuntu/lib/libmpich.so.12 ubuntu/lib/libpmix.so.2 -Wl,-rpath,'$ORIGIN'
library own/libsolver.so ompi/lib/libmpi.so.40 -Wl,-rpath,"$PWD/ompi/lib"
cp ompi/lib/libpmix.so.2 .

elf plain
elf open ompi/lib/libmpi.so.40 -Wl,-rpath,"$PWD/ompi/lib"
elf ompi/bin/relative ompi/lib/libmpi.so.40 -Wl,--disable-new-dtags,-rpath,'${ORIGIN}/../lib'
elf pathless ompi/lib/libmpi.so.40
elf indirect own/libsolver.so -Wl,-rpath,"$PWD/own"
elf hydra mpich/lib/libmpi.so.12 -Wl,-rpath,"$PWD/mpich/lib"
elf lost mpich/lib/libmpi.so.12
elf future ompi9/lib/libmpi.so.90 -Wl,-rpath,"$PWD/ompi9/lib"
elf noble ubuntu/lib/libmpich.so.12 -Wl,-rpath,"$PWD/ubuntu/lib"
elf both ubuntu/lib/libpmix.so.2 ubuntu/lib/libmpich.so.12 -Wl,-rpath,"$PWD/ubuntu/lib"
elf tool ubuntu/lib/libpmix.so.2 -Wl,-rpath,"$PWD/ubuntu/lib"
ln -s ompi/bin/relative linked
cp open 'two words'
cp open data && chmod -x data
head -c 100 open >truncated && chmod +x truncated
mkfifo -m 755 fifo

mkdir -p other/bin venv/bin links
for copy in ompi/bin/python3.13t other/bin/sh other/bin/env other/bin/Rscript venv/bin/python; do cp plain $copy; done
ln -s ../ompi/bin/python3.13t links/python
echo "home = $PWD/ompi/bin" >venv/pyvenv.cfg
script ldd '#!/bin/sh'
script app.py '#!/usr/bin/env python'
script pinned.py "#! $PWD/ompi/bin/python3.13t -u"
`

func TestInspect(t *testing.T) {
	testenv.RequireTool(t, "cc")
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	if output, err := exec.Command("sh", "-ec", installations).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	program.WithoutSystemFolders(t)

	const own = "@/ompi/lib/libpmix.so.2"
	var (
		nothing = program.Profile{}
		open    = program.Profile{Need: program.OpenMPI, Use: spec.MPILinked, Libpmix: own}
		wrapped = program.Profile{Need: program.OpenMPI, Use: spec.MPIWrapped, Libpmix: own}
		named   = program.Profile{Need: program.OpenMPI, Use: spec.MPINamed, Libpmix: own}
		perhaps = program.Profile{Need: program.MaybeOpenMPI, Libpmix: own}
		noble   = program.Profile{Need: program.OnLibpmix, Use: spec.MPILinked, Libpmix: "@/ubuntu/lib/libpmix.so.2"}
	)
	for _, test := range []struct {
		name, env, args string // @ is the folder, and commas part the arguments
		want            program.Profile
	}{
		{"no MPI", "PATH=@/ompi/bin", "plain", nothing},
		{"Open MPI", "", "open", open},
		{"by $ORIGIN, behind a link", "", "linked", open},
		{"by LD_LIBRARY_PATH", "LD_LIBRARY_PATH=@/ompi/lib", "pathless", open},
		{"libpmix is not taken from the working directory", "", "pathless", program.Profile{Need: program.OpenMPI, Use: spec.MPILinked}},
		{"its own libpmix comes first", "LD_LIBRARY_PATH=@/ubuntu/lib", "open", open},
		{"the user's libpmix", "MUSTER_LIBPMIX=/mine", "open", program.Profile{Need: program.OpenMPI, Use: spec.MPILinked, Libpmix: "/mine"}},
		{"through a library", "", "indirect", open},
		{"MPICH beside an Open MPI", "PATH=@/ompi/bin", "other/bin/sh,./hydra", program.Profile{Use: spec.MPIWrapped}},
		{"MPICH", "", "hydra", program.Profile{Use: spec.MPILinked, OnlyPMI: true}},
		{"an MPI that cannot be found", "", "lost", program.Profile{Use: spec.MPILinked}},
		{"Intel MPI that is told to use PMIx", "I_MPI_PMI=pmix", "hydra", program.Profile{Use: spec.MPILinked}},
		{"a later Open MPI", "", "future", program.Profile{Need: program.OpenMPI, Use: spec.MPILinked}},
		{"MPICH on libpmix", "", "noble", noble},
		{"MPICH on libpmix, which the program links too", "", "both", noble},
		{"libpmix without MPI", "", "tool", nothing},

		{"wrapped", "", "other/bin/env,-x,A=1,,./open", wrapped},
		{"wrapped, on PATH", "PATH=@/ompi/bin", "other/bin/env,relative", wrapped},
		{"wrapped, with a space", "", "other/bin/env,two words", wrapped},
		{"in a shell's command", "", "other/bin/sh,-c,ulimit -c 0;./open>log 2>&1", wrapped},
		{"wrapped by a script", "", "app.py,./open", wrapped},
		{"wrapped in a shell's command", "", "other/bin/sh,-c,A=1 exec nice -n 1 './open'", wrapped},
		{"only named", "", "plain,./open", named},
		{"only named in a shell's command", "", "other/bin/sh,-c,true && ls -l ./open", named},
		{"given to another launcher", "", "other/bin/env,mpiexec.hydra,./open", named},
		{"only named to ldd", "", "ldd,./open", named},
		{"arguments that are no programs", "", "plain,data,fifo,ompi,absent", nothing},
		{"a broken file", "", "truncated", nothing},

		{"a shell and no Open MPI", "PATH=@/mpich/bin", "other/bin/sh", nothing},
		{"a shell, on PATH", "PATH=@/ompi/bin", "other/bin/sh", perhaps},
		{"a shell, beside Open MPI 4", "PATH=@/ompi4/bin", "other/bin/sh", program.Profile{Need: program.MaybeOpenMPI, MayRunORTE: true}},
		{"R, on LD_LIBRARY_PATH", "LD_LIBRARY_PATH=@/ompi/lib", "other/bin/Rscript", perhaps},
		{"Python's own prefix", "", "ompi/bin/python3.13t,app.py", perhaps},
		{"a wrapped Python", "", "plain,ompi/bin/python3.13t", perhaps},
		{"a link to Python", "", "links/python", perhaps},
		{"a virtual environment", "", "venv/bin/python", perhaps},
		{"a script in an active one", "PATH=@/venv/bin", "app.py", perhaps},
		{"a script that names its Python", "", "pinned.py", perhaps},
	} {
		t.Run(test.name, func(t *testing.T) {
			expand := strings.NewReplacer("@", dir).Replace
			app := spec.App{Args: strings.Split(test.args, ","), Dir: dir, Env: strings.Fields(expand(test.env))}
			test.want.Libpmix = expand(test.want.Libpmix)
			if got := program.Inspect(filepath.Join(dir, app.Args[0]), app); got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}

	for command, want := range map[string]bool{"./open": true, "indirect": true, "plain ./open": false, "noble": false, "absent": false, "": false} {
		if got := program.LinksOpenMPI(spec.App{Args: strings.Fields(command), Dir: dir}); got != want {
			t.Errorf("LinksOpenMPI(%q) = %v", command, got)
		}
	}
}
