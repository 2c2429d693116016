package place_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/cmdline"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/testenv"
)

// placed returns HOST:CPUS for each rank of a command, on hosts that are all like m. Variables may come first.
func placed(t *testing.T, m machine, command string) []string {
	t.Helper()
	words := strings.Fields(command + " true")
	options := slices.IndexFunc(words, func(word string) bool { return word[0] == '-' })
	parsed, err := cmdline.ParseWith(words[options:], words[:options], cmdline.Outside{
		SetTimeout: func(time.Duration) {},
		CountParts: func(_ spec.Cluster, hosts []spec.Host, question spec.Census) []int {
			count, _ := place.CountParts(m, question.Part, question.Within)
			return slices.Repeat([]int{count}, len(hosts))
		},
	})
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	job := parsed.Job
	plan := place.New(job, "here")
	nodes := plan.Deal(0, job.Apps)
	places := make([]string, len(nodes))
	for node, host := range plan.Hosts {
		launch := msg.Launch{Apps: job.Apps, Size: len(nodes)}
		for rank := range nodes {
			if nodes[rank] == node {
				launch.Ranks, launch.Turns = append(launch.Ranks, rank), append(launch.Turns, len(launch.Turns))
			}
		}
		launch.Neighbors = len(launch.Ranks)
		how := job.Node.Placement
		if host.Placement != nil {
			how = *host.Placement
		}
		seats, err := place.Seats(m, how, launch, nil)
		if err != nil {
			return []string{err.Error()}
		}
		for local, seat := range seats {
			places[launch.Ranks[local]] = host.Name + ":" + spec.Ranges(seat.CPUs)
		}
	}
	return places
}

// openMPIsMap has mpirun place a command on made-up hosts with two sockets of four cores, each with two threads.
func openMPIsMap(t *testing.T, mpirun string, options []string) []string {
	t.Helper()
	command := exec.Command(mpirun, append(options, "true")...)
	command.Env = append(os.Environ(), "HWLOC_SYNTHETIC=package:2 numa:1 core:4 pu:2", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	output, _ := command.CombinedOutput() // The status says nothing, since nothing is launched.
	places, host := map[int]string{}, ""
	for line := range strings.Lines(string(output)) {
		if match := regexp.MustCompile(`Data for node: (\S+)`).FindStringSubmatch(line); match != nil {
			host = match[1]
		}
		if match := regexp.MustCompile(`Process rank: (\d+) Bound: (.*)`).FindStringSubmatch(line); match != nil {
			var bound []int
			for _, cores := range regexp.MustCompile(`\[core[ :]L?([\d,-]+)`).FindAllStringSubmatch(match[2], -1) {
				for _, core := range cpus(cores[1]) {
					bound = append(bound, 2*core, 2*core+1)
				}
			}
			rank, _ := strconv.Atoi(match[1])
			places[rank] = host + ":" + spec.Ranges(bound)
		}
	}
	if len(places) == 0 {
		t.Fatalf("%v:\n%s", command, output)
	}
	inOrder := make([]string, len(places))
	for rank := range inOrder {
		inOrder[rank] = places[rank]
	}
	return inOrder
}

func TestOpenMPIsLauncherPlacesRanksAlike(t *testing.T) {
	const hosts = "-H a:4,b:4 "
	cases := map[byte][]string{
		'4': {
			hosts + "-n 6 --map-by socket --bind-to core", hosts + "-n 6 --map-by socket --bind-to core --rank-by core",
			hosts + "-n 8 --map-by socket --bind-to core --rank-by socket:span", hosts + "-n 8 --map-by ppr:2:socket --bind-to core --rank-by socket",
			hosts + "-n 6 --map-by socket:span --bind-to core",
			hosts + "-n 8 --map-by ppr:2:socket:PE=2 --rank-by core", "-H a:2 -H b -H a -n 4 --bind-to core --map-by slot",
		},
		'5': {
			hosts + "-n 6 --map-by socket --bind-to core --rank-by slot", hosts + "-n 6 --map-by socket --bind-to core --rank-by fill",
			hosts + "-n 6 --map-by socket --bind-to core --rank-by node", hosts + "-n 8 --map-by socket --bind-to core --rank-by span",
			hosts + "-n 6 --map-by node --bind-to core --rank-by slot", hosts + "-n 6 --map-by slot --bind-to core --rank-by node",
			hosts + "-n 6 --map-by node --bind-to core", hosts + "-npersocket 1", "-H a:4 -n 2 --cpus-per-proc 2",
			"-H a:4 -n 3 --map-by pe-list=5,1,6:ordered", "-H a:4 -n 2 --cpu-list 1,2",
			"--hostfile bare -n 10 --bind-to core", "--hostfile bare --map-by slot:PE=4", "--hostfile repeats --bind-to core",
			"--hostfile repeats --map-by seq --bind-to core", "--hostfile repeats -H b --bind-to core",
		},
	}
	withoutLaunch := map[byte]string{
		'4': "--display-map --do-not-launch --do-not-resolve --mca oob_tcp_if_include lo --mca rtc ^hwloc ",
		'5': "--display map --runtime-options donotlaunch ",
	}
	openMPIs := testenv.OpenMPIs(t)
	inFolderWith(t, map[string]string{"bare": "a\nb\n", "repeats": "a\nb\na\n"})
	m := shape{sockets: 2, cores: 4, threads: 2}.build()
	for _, openMPI := range openMPIs {
		for _, options := range cases[openMPI.Version[0]] {
			want := openMPIsMap(t, openMPI.Launcher(t), strings.Fields(withoutLaunch[openMPI.Version[0]]+options))
			if got := placed(t, m, "-pmix "+options); !slices.Equal(got, want) {
				t.Errorf("%s\n got %s\nOpen MPI %s gives %s", options, got, openMPI.Version, want)
			}
		}
	}
}

func inFolderWith(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// Linux's numbers alternate between the sockets here: the first has the cores 0,4 and 2,6, and the second 1,5 and 3,7.
func TestEachLaunchersWordsForCPUs(t *testing.T) {
	inFolderWith(t, map[string]string{
		"ranks": "rank 0=a slot=1:0\nrank 1=a slot=1-2\nrank 2=a slot=0:*\nrank 3=a slot=0:1;1:1\n", "far": "rank 0=a slot=1:2\n",
	})
	m := shape{sockets: 2, cores: 2, threads: 2, interleaved: true}.build()
	for command, want := range map[string]string{
		"-rf ranks":                                      "1,5 | 1-2,5-6 | 0,2,4,6 | 2-3,6-7",
		"--map-by rankfile:FILE=far":                     "there is no core 2 in socket 1: this job may use only 2, which count from 0",
		"-rf far --use-hwthread-cpus":                    "3",
		"-n 2 --cpu-list 3,0":                            "0,3-4,7 | 0,3-4,7",
		"-n 2 --cpu-list 1-2 -bind-to core":              "2,6 | 1,5",
		"-n 2 --cpu-list 3,0 --bind-to cpu-list:ordered": "3,7 | 0,4",

		"-n 3 --depth 3 --cpu-bind depth":      "0-2 | 3-5 | 0-2",
		"-n 2 -d 2":                            "0-1 | 2-3",
		"-n 2 -d 2 --cpu-bind core":            "0,2,4,6 | 1,3,5,7",
		"-n 2 --cpu-bind verbose,list:7:0-2,4": "7 | 0-2,4",
		"-n 2 --cpu-bind mask:0x3:f0":          "0-1 | 4-7",

		"I_MPI_PIN_DOMAIN=auto -n 2":                         "0,2,4,6 | 1,3,5,7",
		"I_MPI_PIN_DOMAIN=auto -n 3":                         "0,4 | 2,6 | 1,5",
		"I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=2 -n 2":        "0,4 | 1,5",
		"I_MPI_PIN_DOMAIN=2 I_MPI_PIN_ORDER=compact -n 2":    "0,4 | 2,6",
		"I_MPI_PIN_DOMAIN=core I_MPI_PIN_ORDER=scatter -n 3": "0,4 | 1,5 | 2,6",
		"I_MPI_PIN_DOMAIN=socket -n 4":                       "0,2,4,6 | 0,2,4,6 | 1,3,5,7 | 1,3,5,7",
		"I_MPI_PIN_DOMAIN=2:platform -n 2":                   "0-1 | 2-3",
		"I_MPI_PIN_DOMAIN=[0x3,c] -n 2":                      "0-1 | 2-3",
		"I_MPI_PIN_PROCESSOR_LIST=5,0-1 -n 3":                "5 | 0 | 1",
		"I_MPI_PIN_PROCESSOR_LIST=allcores:map=scatter -n 2": "0,4 | 1,5",
		"I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0,2,4,6 -n 2":      "1,5 | 3,7",
		"I_MPI_PIN=off I_MPI_PIN_DOMAIN=core -n 1":           "",
		"I_MPI_PIN_DOMAIN=socket -n 1 -bind-to hwthread":     "0",
		"-genv I_MPI_PIN_PROCESSOR_LIST 3 -n 1":              "3",
		"-binding pin=1;map=6,2 -n 2":                        "6 | 2",
	} {
		got := strings.ReplaceAll(strings.Join(placed(t, m, fmt.Sprint(command, " -H a")), " | "), "a:", "")
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", command, got, want)
		}
	}
}
