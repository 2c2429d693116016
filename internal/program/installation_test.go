package program_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

func TestWhichInstallationACommandLoads(t *testing.T) {
	plain, open, mpich := program.Linking("libc.so.6"), program.Linking("libmpi.so.40"), program.Linking("libmpi.so.12")
	const module = "/lib/python3.13/site-packages/mpi4py/MPI."
	enterFolderWith(t, map[string]string{
		"open/app": open, "open/libmpi.so.40": plain, "other/libmpi.so.40": plain, "lost/app": open,
		"ucx/app": mpich, "ucx/libmpi.so.12": program.Linking("libucp.so.0"), "ucx/libucs.so.0": plain,
		"ofi/app": mpich, "ofi/libmpi.so.12": plain, "ofi/libucs.so.0": plain,
		"bin/env": plain, "bin/timeout": plain, "bin/sh": plain, "bin/apptainer": plain, "bin/mpiexec": plain, "bin/ls": plain,
		"conda/bin/python": plain, "conda" + module + "mpich.so": mpich, "conda" + module + "openmpi.so": open, "conda/lib/libmpi.so.40": plain,
		"venv/bin/python": plain, "venv/pyvenv.cfg": "home = conda/bin\n",
		"open-venv/bin/python": plain, "open-venv/pyvenv.cfg": "home = conda/bin\ninclude-system-site-packages = true\n",
		"extra/mpi4py/MPI.so": open, "extra/mpi4py/libmpi.so.40": plain,
		"app.py": "#!bin/env python\n", "app.sh": "#!bin/sh\n", "loop": "#!./loop\n",
	})
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ command, env, library, ucx string }{
		{"open/app", "", "open/libmpi.so.40", ""},
		{"ucx/app", "", "ucx/libmpi.so.12", "ucx"},
		{"ofi/app", "", "ofi/libmpi.so.12", ""},
		{"lost/app", "", "", ""},
		{"open/app", "LD_LIBRARY_PATH=other", "", ""},
		{"open/app", "LD_PRELOAD=other/libmpi.so.40", "", ""},

		{"timeout -k 1 60 env A=1 open/app", "", "open/libmpi.so.40", ""},
		{"env LD_LIBRARY_PATH=other open/app", "", "", ""},
		{"env -C other open/app", "", "", ""},
		{"sh -c open/app", "", "", ""},
		{"./app.sh open/app", "", "", ""},
		{"apptainer exec image open/app", "", "", ""},
		{"timeout 60 mpiexec open/app", "", "", ""},
		{"ls open/app", "", "", ""},
		{"./loop", "", "", ""},

		{"python app.py", "", "conda/lib/libmpi.so.40", ""},
		{"./app.py", "", "conda/lib/libmpi.so.40", ""},
		{"venv/bin/python", "", "", ""},
		{"venv/bin/python", "PYTHONPATH=extra", "extra/mpi4py/libmpi.so.40", ""},
		{"open-venv/bin/python", "", "conda/lib/libmpi.so.40", ""},
		{"python", "PYTHONPATH=extra", "", ""},
		{"python", "MPI4PY_LIBMPI=mine", "", ""},
	} {
		app := spec.App{Args: strings.Fields(test.command), Env: strings.Fields("PATH=bin:conda/bin " + test.env)}
		found, err := program.Find(app)
		if err != nil {
			t.Fatal(err)
		}
		got := program.InstallationOf(app, found)
		library, ucx := strings.TrimPrefix(got.Library, here+"/"), filepath.Base(strings.Join(got.UCX, " "))
		if library != test.library || ucx != filepath.Base(test.ucx) || got.IsOpenMPI != strings.HasSuffix(library, ".40") {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}
