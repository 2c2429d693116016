package cmdline

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

const (
	inSlurm = "SLURM_JOB_NODELIST='n[1-3]' SLURM_JOB_NUM_NODES=3 SLURM_TASKS_PER_NODE='2,1(x2)' "
	inLSF   = "LSF_BINDIR=/lsf LSB_MCPU_HOSTS='a 2 b 1 ' "
	inSGE   = "SGE_ROOT=/sge ARC=lx PE_HOSTFILE=sge "
)

func inFolderWithHostFiles(t *testing.T) {
	inFolderWith(t, map[string]string{
		"bare":     "a\nb\n",
		"empty":    "",
		"counts":   "a cpu=2\nb count = 1\n",
		"rounds":   "a\nb\na\nb\n",
		"granted":  "n2\nn1\n",
		"ranks":    "\ufeff# cores\r\nRank 1 = +n0  slot = 0:0-1\r\n\r\nrank 0=b\tslot=1 # first\r\nrank 2=B slot=0",
		"named":    "rank 0=b slot=1\n",
		"twice":    "rank 0=a slot=0\nrank 0=b slot=0\n",
		"slotless": "rank 0=a\n",
		"apps":     "-np 1 -x A=1 --host c ./x\n-np 2 ./y\n",
		"pbs":      "a\na\nb\na\n",
		"sge":      "a 2 all.q@a UNDEFINED\nb 1 all.q@b 0,1\n",
		"bound":    "a binding=socket\nb\n",
		"bad":      "a\nb binding=cone\n",
	})
}

func TestHostsOfRanks(t *testing.T) {
	inFolderWithHostFiles(t)
	for line, want := range map[string]string{
		// As Hydra 5.0.2 places them.
		"-hosts a,b":                 "a b",
		"-hosts a,b -n 5":            "a b a b a",
		"-hosts a:2,b:1 -n 7":        "a a b a a b a",
		"-hosts a:4,b:4 -n 3":        "a a a",
		"-hosts a:4,b:4 -n 6":        "a a a a b b",
		"-hosts a,b -ppn 2 -n 5":     "a a b b a",
		"-hosts a:4,b:1 -ppn 2 -n 4": "a a b b",
		"-hosts a,a,b -n 4":          "a a b a",
		"-hosts a,a,b -ppn 1 -n 4":   "a b a b",
		"-hosts a,b,a -n 4":          "a b a a",

		"-H a,b,a -ppn 2":                           "a a b b",
		"-H a:4,b:4 -rr -n 3":                       "a b a",
		"-H a:3,b -map-by node -n 6":                "a b a a a b",
		"-H a,b -map-by ppr:2:node":                 "a a b b",
		"-H a,b -N 2 -n 3":                          "a a b",
		"-H a,b -rankmap 1,1,0 -n 4":                "b b a b",
		"-H a,b,c -rankmap (vector,(1,2,2),0) -n 5": "b b c c a",
		"-H a,b -n 1 x : -n 2":                      "a b a",
		"-H a,b -n 1 x : -host c:2 y : -n 1":        "a c c b",
		"-ppn 2 -host a x : -host b":                "a a b b",
		"x : -host b":                               "here b",
		"-H localhost:2,a -nolocal":                 "a",
		"-launcher fork -H a":                       "here",
		"HYDRA_LAUNCHER_AUTOFORK=0 -H localhost":    "localhost",

		"-H a:2 -H b":                            "a a b",
		"-hosts a -hosts b":                      "b",
		"MUSTER_OPTIONS='-H a' -H b":             "b",
		"-H b -hostfile counts":                  "b",
		"-hosts c -hostfile counts":              "a a b",
		"-machine counts":                        "a a b",
		"-hostfile counts x : -hostfile pbs":     "a a b a a b a",
		"-f counts -map-by seq":                  "a b",
		"-pernode -f counts":                     "a b",
		"-pmix -f rounds":                        "a a b b",
		"-pmix -H a,b,a":                         "a a b",
		"-pmix -hosts a,b,a":                     "a b a",
		"-pmix -H a,b -N 2":                      "a a b b",
		"-H a,b -map-by node -rank-by slot -n 5": "a a a b b",
		"-f counts -rank-by node":                "a b a",
		"-H a,b -rankfile ranks":                 "b a b",
		"-rf named -n 1":                         "b",
		inSlurm + "-pmix -f granted":             "n2 n1 n1",
		inSlurm + "-f granted":                   "n2 n1",
		inSlurm + "--mca ras ^slurm":             "here",

		"HYDRA_HOST_FILE=bare":                                                  "a b",
		"HYDRA_HOST_FILE=missing -H c":                                          "c",
		"-H c --mca orte_default_hostfile bare":                                 "c",
		"--prtemca prte_default_hostfile bare":                                  "a b",
		"PRTE_MCA_prte_default_hostfile=bare":                                   "a b",
		"HYDRA_HOST_FILE=bare -f empty":                                         "here",
		"I_MPI_HYDRA_HOST_FILE=bare I_MPI_PERHOST=2":                            "a a b b",
		"OMPI_MCA_orte_default_hostfile=bare OMPI_MCA_orte_set_default_slots=2": "a a b b",

		inSlurm:                        "n1 n1 n2 n3",
		inSlurm + "SLURMD_NODENAME=n2": "n1 n1 here n3",
		inSlurm + "-H n3":              "n3",
		inSlurm + "-rmk user":          "here",
		inSlurm + inLSF + "-rmk lsf":   "a a b",
		inSGE:                          "a a b",
		"PBS_NODEFILE=pbs":             "a a b a",
		"SLURM_NODELIST=a,b SLURM_NNODES=2 SLURM_TASKS_PER_NODE=2": "a a b",
	} {
		job := mustParseShell(t, line+" z").Job
		plan := place.New(job, hostname(t))
		var got []string
		for _, node := range plan.Deal(0, job.Apps) {
			if host := plan.Hosts[node]; host.Local {
				got = append(got, "here")
			} else {
				got = append(got, host.Name)
			}
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestASingletonIsHereWhateverTheAllocation(t *testing.T) {
	job := mustParseShell(t, inSlurm+"-pmi_args 1 i k 1").Job
	plan := place.New(job, hostname(t))
	if nodes := plan.Deal(0, job.Apps); len(nodes) != 1 || nodes[0] != 0 || !plan.Hosts[0].Local || len(plan.Hosts) != 4 {
		t.Errorf("it is on %v of %v", nodes, plan.Hosts)
	}
}

func TestHowHostsAreReached(t *testing.T) {
	inFolderWithHostFiles(t)
	for line, want := range map[string]spec.Cluster{
		inSlurm + "OMPI_MCA_plm_rsh_args=-q": {Launcher: "slurm"},
		inSlurm + "-H n1":                    {Launcher: "slurm"},
		inLSF:                                {Launcher: "lsf"},
		inSGE:                                {Launcher: "sge"},
		"PBS_NODEFILE=pbs":                   {Launcher: "ssh"},

		inSlurm + "HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher -launcher SSH": {Launcher: "ssh", Args: []string{}},
		`HYDRA_LAUNCH_EXTRA_ARGS="-o 'A b'" HYDRA_BOOTSTRAP=rsh`:                {Launcher: "rsh", Args: []string{"-o", "A b"}},
		"--mca plm_rsh_args '-p 2' -launcher-exec s -enable-x":                  {Launcher: "ssh", Args: []string{"-p", "2"}, Exec: "s", X11: new(true)},
		"-no-ship -hybrid-hosts -fanout 8 -host-timeout 3":                      {Launcher: "ssh", NoShip: true, Hybrid: true, Fanout: 8, HostTimeout: 3 * time.Second},
		inSlurm + "--mca plm ^slurm":                                            {Launcher: "ssh"},
		inSlurm + "PRTE_MCA_plm=ssh HYDRA_BOOTSTRAP=slurm":                      {Launcher: "ssh"},
		inSlurm + "OMPI_MCA_plm=rsh -launcher srun":                             {Launcher: "slurm"},
		inSlurm + "HYDRA_BOOTSTRAP=slurm I_MPI_HYDRA_BOOTSTRAP=ssh":             {Launcher: "ssh"},
		inSlurm + "OMPI_MCA_plm_rsh_agent=kubexec":                              {Launcher: "slurm"},
		"--prtemca plm_ssh_agent 'absent : /bin/sh -e'":                         {Launcher: "rsh", Exec: "/bin/sh", Args: []string{"-e"}},
		"OMPI_MCA_orte_rsh_agent='ssh -p 2' --mca plm_rsh_args -q":              {Launcher: "ssh", Exec: "ssh", Args: []string{"-p", "2", "-q"}},
		"--launch-agent 'box run /opt/orted'":                                   {Launcher: "ssh", Wrapper: []string{"box", "run"}},
		"-ompi-server srv:7":                                                    {Launcher: "ssh", NameServer: "srv:7"},
		"-iface 10.0.0.0/8 -localhost me":                                       {Launcher: "ssh", Interface: "10.0.0.0/8", Callback: "me"},
		"MPIEXEC_PORT_RANGE=1:2 MPICH_PORT_RANGE=3:4":                           {Launcher: "ssh", PortLow: 3, PortHigh: 4},
	} {
		if want.HostTimeout == 0 {
			want.HostTimeout = spec.DefaultHostTimeout
		}
		if diff := cmp.Diff(want, mustParseShell(t, line+" a").Job.Cluster); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
}

func TestWhatOtherHostsAreTold(t *testing.T) {
	inFolderWithHostFiles(t)
	job := mustParseShell(t, inSlurm+"-f bound -bind-to core -torch -usize SYSTEM -ppn 3 -genvnone a : -envall b").Job
	if own := job.Hosts[0].Placement; own.Bind.Part != spec.Socket || !own.Torch || job.Hosts[1].Placement != nil {
		t.Errorf("the hosts' bindings are %+v and %+v", own, job.Hosts[1].Placement)
	}
	if job.Node.Scheduler != "slurm" || job.Universe != 6 || !job.Apps[0].Filtered || job.Apps[1].Filtered {
		t.Errorf("got %+v", job)
	}
}

func TestSlurmsCPUsPerTaskWidenABinding(t *testing.T) {
	for options, want := range map[string]spec.Span{
		"":                  {},
		"-bind-to core":     {Part: spec.Core, Count: 4},
		"-map-by hwthread":  {Part: spec.Thread, Count: 4},
		"-bind-to core:1":   {Part: spec.Core, Count: 1},
		"-map-by slot:PE=2": {Part: spec.Core, Count: 2},
		"-bind-to socket":   {Part: spec.Socket, Count: 1},
	} {
		if got := mustParseShell(t, "SLURM_CPUS_PER_TASK=4 "+options+" a").Job.Node.Placement.Bind; got != want {
			t.Errorf("%s: got %v, want %v", options, got, want)
		}
	}
}

func TestBadHosts(t *testing.T) {
	inFolderWithHostFiles(t)
	checkErrors(t, map[string]string{
		"a : -host b:0 c":                 "-host b:0: the number of slots",
		"-f bad a":                        `bad:2: "binding=cone": not none, rr`,
		"-f /dev/zero a":                  "/dev/zero: longer than the limit of 64 MiB",
		"HYDRA_HOST_FILE=missing a":       "HYDRA_HOST_FILE: missing: no such file",
		"-H a,b -N 2 c":                   "-N 2 is unclear on several hosts",
		"-H a,b -cliques 2 c":             "-cliques is for a job on this host alone",
		"-rankfile twice a":               "twice:2: rank 0 is placed already, at twice:1",
		"-rankfile slotless a":            "slotless:1: not of the form",
		"-rankfile empty a":               "empty: no rank is listed",
		"-rankfile named -n 2 a":          "named: no line places rank 1",
		"-rankfile named -H a x":          "named:1: b is not among the job's hosts",
		"-rankfile named -ppn 1 a":        "does not go with -ppn",
		"-H a:2 -n 3 --nooversubscribe x": "3 ranks are more than the 2 slots",
		"-H +n1 a":                        "give its name",
		"-nolocal a":                      "-nolocal: no other host is listed",
		"-H a,b,a -rankmap 2 c":           "there is no host 2",
		"-rankmap (0,1 a":                 "not a list of hosts' numbers",
		"-launcher ll a":                  "-launcher ll: not supported",
		"-rmk cobalt a":                   "-rmk cobalt: not supported",
		"HYDRA_RMK=pbs a":                 "PBS_NODEFILE is not set",
		"PBS_NODEFILE=empty a":            "PBS_NODEFILE: no host is listed",
		"-iface 10.0.0.0/99 a":            "or a range such as",
		"-host-timeout 0 a":               "more than 0",
		"MPIEXEC_PORTRANGE=9:1 a":         "MPIEXEC_PORTRANGE=9:1: not LOW:HIGH",

		"-H a[1-65536] -n 1 x : -host b y":                         "limit of 65536 hosts",
		"LSF_BINDIR=l LSB_MCPU_HOSTS=a b":                          `LSB_MCPU_HOSTS: "a" has no number of slots`,
		"SLURM_NODELIST=a SLURM_NNODES=1 SLURM_TASKS_PER_NODE=x b": "in SLURM_TASKS_PER_NODE, the number of slots",
	})
}
