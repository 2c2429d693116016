package tuning

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

func words(settings []Setting) string {
	var entries []string
	for _, s := range settings {
		entries = append(entries, s.Name+"="+s.Value)
	}
	return strings.Join(entries, " ")
}

func TestWhatOthersHaveChosenStands(t *testing.T) {
	const (
		events, btl, mtl = "UCX_MEM_EVENTS=no ", "OMPI_MCA_btl=^ofi,uct ", "OMPI_MCA_mtl=^ofi,psm,psm2 "
		all              = events + btl + mtl
		site, users      = "opt/mpi/etc/openmpi-mca-params.conf=", "home/.openmpi/mca-params.conf="
	)
	for _, test := range []struct{ what, env, file, want string }{
		{"nothing", "", "", all},
		{"other keys", "OMPI_MCA_btl_tcp_if_include=lo UCX_TLS=sm", users + "# btl = self\ncoll = ^han\n", all},
		{"a fabric", "", "dev/cxi0", ""},

		{"a variable", "OMPI_MCA_btl=self,tcp", "", events + mtl},
		{"an empty variable", "OMPI_MCA_btl=", "", events + mtl},
		{"a key's long name", "OMPI_MCA_opal_btl=self", "", events + mtl},
		{"a pml, which may need an mtl", "OMPI_MCA_pml=cm", "", events + btl},
		{"a provider", "FI_PROVIDER=tcp", "", events},
		{"the user's file", "", users + "btl=^uct", events + mtl},
		{"options in a file", "", users + "--mca pml cm -x A=b", events + btl},
		{"the site's file", "", site + " pml = ucx\r\n", events + btl},
		{"the site's exclusion of a plain transport", "", site + "btl = ^tcp", events + mtl},
		{"the site's exclusion of a fabric", "", site + "btl = ^openib", events + "OMPI_MCA_btl=^openib,ofi,uct " + mtl},
		{"the site's override", "", "opt/mpi/etc/openmpi-mca-params-override.conf=mtl=ofi", events + btl},

		{"further files", "OMPI_MCA_mca_base_param_files=/mine", "", events},
		{"a file that names further ones", "", site + "mca_base_envar_file_prefix = mine", events},
		{"a file that cannot be read", "", "home/.openmpi/mca-params.conf/", events},
		{"another prefix", "OPAL_PREFIX=/moved", "", events},
		{"the same prefix", "OPAL_PREFIX=/opt/mpi/", "", all},

		{"UCX's hooks", "UCX_MEM_MMAP_HOOK_MODE=reloc", "", btl + mtl},
		{"UCX's cache, which needs them", "UCX_RCACHE_ENABLE=yes", "", btl + mtl},
		{"UCX's file as it comes", "", "opt/mpi/etc/ucx/ucx.conf=[Fujitsu ARM]\nCPU vendor=Fujitsu ARM\nUCX_RCACHE_OVERHEAD=360ns", all},
		{"UCX's file", "", "opt/mpi/etc/ucx/ucx.conf=UCX_MEM_EVENTS=yes", btl + mtl},
		{"UCX's file in /etc", "", "etc/ucx/ucx.conf=UCX_MEM_EVENTS=yes", btl + mtl},
		{"UCX's file at home", "", "home/ucx.conf=UCX_MEM_EVENTS = yes", btl + mtl},
		{"UCX's file in the ranks' folder", "", "work/ucx.conf=UCX_MEM_EVENTS=yes", btl + mtl},
		{"UCX's file in a named folder", "UCX_CONFIG_DIR=conf", "work/conf/ucx.conf=UCX_MEM_EVENTS=yes", btl + mtl},
	} {
		files := []string{site}
		if test.file != "" {
			files = append(files, test.file)
		}
		env := strings.Fields("HOME=/home " + test.env)
		mpi := program.Installation{Library: "/opt/mpi/lib/libmpi.so.40", IsOpenMPI: true, UCX: []string{"/opt/mpi/lib"}, Env: env}
		if got := words(New(treeWith(files...), false).againstSearching(mpi, "/work")); got != strings.TrimSpace(test.want) {
			t.Errorf("%s: got %q, want %q", test.what, got, test.want)
		}
	}
}

func TestEachLibraryGetsItsOwnSettings(t *testing.T) {
	tuner := New(treeWith("etc/openmpi/openmpi-mca-params.conf=mtl = ^ofi\nbtl = ^uct,openib,ofi\npml = ^ucx\nosc = ^ucx,pt2pt\n"), false)
	for _, test := range []struct {
		what string
		mpi  program.Installation
		want string
	}{
		{"Debian's Open MPI", program.Installation{Library: "/usr/lib/x86_64-linux-gnu/libmpi.so.40.30.4", IsOpenMPI: true}, "OMPI_MCA_mtl=^ofi,psm,psm2"},
		{"an Open MPI whose file is elsewhere", program.Installation{Library: "/usr/lib64/openmpi/lib/libmpi.so.40", IsOpenMPI: true}, ""},
		{"MPICH on UCX", program.Installation{Library: "/opt/lib/libmpi.so.12", UCX: []string{"/opt/lib"}}, "UCX_MEM_EVENTS=no"},
		{"another MPICH", program.Installation{Library: "/opt/lib/libmpi.so.12"}, ""},
	} {
		if got := words(tuner.againstSearching(test.mpi, "/work")); got != test.want {
			t.Errorf("%s: got %q, want %q", test.what, got, test.want)
		}
	}
}

func TestAnInnerJobInheritsNoSetting(t *testing.T) {
	own := spec.Env{"A=1", "OMPI_MCA_coll=^han"}
	var settings []Setting
	for _, r := range table {
		settings = append(settings, Setting{Name: r.name, Value: r.value})
	}
	tuned := Apply(own, settings)
	if diff := cmp.Diff(own, tuned.WithoutOuterJob()); diff != "" || len(tuned) < len(own)+len(table) {
		t.Errorf("the ranks have %q, and an inner job differs by:\n%s", tuned, diff)
	}
}

func TestTheDocsHaveEverySetting(t *testing.T) {
	page, err := os.ReadFile("../../docs/tuning.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range table {
		if cells := "| `" + r.name + "=" + r.value + "` | " + r.reason + ". |"; !strings.Contains(string(page), cells) {
			t.Errorf("docs/tuning.md lacks %s", cells)
		}
	}
}
