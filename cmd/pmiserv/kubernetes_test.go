package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testenv"
)

// kubernetesPatience allows for the pauses that Kubernetes puts before its retries.
const kubernetesPatience = 3 * time.Minute

// TestDeployedOnKubernetes runs the docs' manifest as it stands, but for its image. The cases mostly wait, so give it -parallel.
func TestDeployedOnKubernetes(t *testing.T) {
	cluster := enclosed(t, "kubernetes.sh", os.Getenv("MUSTER_TEST_KUBERNETES"), "openssl", "etcd", "kube-apiserver",
		"kube-controller-manager", "kube-scheduler", "kubelet", "kubectl", "coredns", "containerd", "ctr", "runc", "/usr/lib/cni/bridge")
	cluster.env = append(cluster.env, "KUBECACHEDIR=/run/kube/cache")
	cluster.needMPICHThatEnds()
	source := testenv.Testdata(t, "mpi/steps.c")
	images := []string{cluster.makeImage("mpich", testenv.BuildMPI(t, source))}
	for _, library := range testenv.OpenMPIs(t) {
		images = append(images, cluster.makeImage("openmpi-"+library.Version, library.Build(t, source), partsOf(t, library)...))
	}

	for i, image := range images {
		t.Run(image+" survives a killed rank and a deleted pod", func(t *testing.T) {
			j := newKubeJob(t, cluster, "survives-"+fmt.Sprint(i), image, "exec /steps /tmp/end").apply()
			run := j.awaitRunAfter("")
			j.inPod(1, "kill -KILL "+run.pids["1"])
			run = j.awaitRunAfter(run.name)
			j.kubectl(fmt.Sprintf("delete pod --wait=false %s", j.podOf(i%2*2))) // That is the server's pod, or another.
			j.beganPromptly(j.awaitRunAfter(run.name))
			j.inPod(3, ": >/tmp/end")
			j.endsAs("Complete", "CompletionsReached")
		})
	}

	const failsLast = "/steps /tmp; [ $PMI_RANK != 2 ] || { sleep 1; exit %d; }"
	t.Run("a pod that always fails last", func(t *testing.T) {
		newKubeJob(t, cluster, "fails-last", images[0], fmt.Sprintf(failsLast, 7)).apply().endsAs("Failed", "BackoffLimitExceeded")
	})
	t.Run("the failure policy retries", func(t *testing.T) {
		j := newKubeJob(t, cluster, "policy-retries", images[0], "exec /steps /tmp/end").withFailurePolicy().apply()
		run := j.awaitRunAfter("")
		j.inPod(2, "kill -KILL "+run.pids["2"])
		j.awaitRunAfter(run.name)
		// Which status it is depends on whether the server hears first of the death, or of a peer's abort.
		statuses := strings.Fields(j.kubectl("get pods --field-selector status.phase=Failed -o 'jsonpath={..state.terminated.exitCode}'").stdout.String())
		if len(statuses) != 4 || len(slices.Compact(slices.Clone(statuses))) != 1 {
			t.Errorf("the first try's pods have the statuses %v, and not one verdict", statuses)
		}
		j.inPod(3, ": >/tmp/end")
		j.endsAs("Complete", "CompletionsReached")
	})
	t.Run("the failure policy gives up", func(t *testing.T) {
		j := newKubeJob(t, cluster, "policy-fails", images[0], fmt.Sprintf(failsLast, 2)).withFailurePolicy().apply()
		j.endsAs("Failed", "PodFailurePolicy")
	})
}

// needMPICHThatEnds refuses an MPICH before 4.2 with UCX. Over TCP it often hangs in MPI_Finalize, under any launcher.
func (s *scene) needMPICHThatEnds() {
	version := s.run(s.probe() + " version").ends(0).stdout.String()
	if regexp.MustCompile(`(?s)Version:\s+(3|4\.[01])\b.*Device:\s+ch4:ucx`).MatchString(version) {
		testenv.Missing(s, "needs an MPICH without UCX, or 4.2 or later; MUSTER_TEST_MPICC can name one")
	}
}

// makeImage makes one whose /app runs the script that [newKubeJob] puts in the secret, so that several cases can share it.
func (s *scene) makeImage(name, program string, more ...string) string {
	s.write("app", "#!/bin/sh\n. /muster/script")
	s.run(fmt.Sprintf("chmod +x app && bash %s localhost/%s:1 app=/app %s=/usr/local/bin/pmiserv %s=/steps /bin/sh /bin/sleep %s",
		testenv.Testdata(s, "deploy/image.sh"), name, testenv.Pmiserv(s), program, strings.Join(more, " "))).ends(0)
	return name
}

// partsOf lists what an image needs for Open MPI, beyond the libraries that a program links.
func partsOf(t *testing.T, library testenv.OpenMPI) []string {
	parts := []string{testenv.PMIxHelper(t) + "=/usr/local/bin/muster-pmix"}
	prefix := filepath.Dir(library.Bin())
	for _, pattern := range []string{
		prefix + "/lib/openmpi", prefix + "/lib/pmix", prefix + "/lib/libpmix.so.2", prefix + "/share/openmpi",
		"/usr/lib/*/openmpi", "/usr/lib/*/libpmix.so.2", "/usr/lib/*/pmix2/lib/pmix",
	} {
		found, _ := filepath.Glob(pattern) // The patterns are well formed.
		parts = append(parts, found...)
	}
	return parts
}

// A kubeJob is the docs' Job in a namespace of its own.
type kubeJob struct {
	*scene
	namespace string
}

func newKubeJob(t *testing.T, cluster *scene, namespace, image, script string) kubeJob {
	t.Parallel()
	j := kubeJob{&scene{TB: t, dir: cluster.dir, env: append(slices.Clone(cluster.env), "KUBECONFIG="+namespace+".config")}, namespace}
	j.run(fmt.Sprintf("cp /run/kube/kubeconfig $KUBECONFIG && kubectl config set-context --current --namespace %s", namespace)).ends(0)
	j.kubectl("create namespace " + namespace)
	j.write(namespace+".sh", script)
	j.run(j.fromTheDocs("`(pmiserv secret \\| kubectl [^`]*)`") + " --from-file=script=" + namespace + ".sh").ends(0)

	manifest := strings.Replace(j.fromTheDocs("```yaml\n(.*?)```"), "example.com/sim", "localhost/"+image+":1", 1)
	service, job, _ := strings.Cut(manifest, "---\n")
	j.write(namespace+"-service.yaml", service)
	j.write(namespace+"-job.yaml", job)
	return j
}

// withFailurePolicy merges the docs' second block of YAML into the Job.
func (j kubeJob) withFailurePolicy() kubeJob {
	j.write(j.namespace+"-patch.yaml", j.fromTheDocs("```yaml\n.*?```yaml\n(.*?)```"))
	patched := j.kubectl(fmt.Sprintf("patch --local --type merge -o yaml -f %s-job.yaml --patch-file %[1]s-patch.yaml", j.namespace))
	j.write(j.namespace+"-job.yaml", patched.stdout.String())
	return j
}

func (j kubeJob) apply() kubeJob {
	// Without its service account, a pod is refused and tried again only after a pause.
	j.await("a service account", func() bool { return j.run("kubectl get serviceaccount default").wait() == 0 })
	j.kubectl(fmt.Sprintf("apply -f %s-service.yaml -f %[1]s-job.yaml", j.namespace))
	return j
}

func (j kubeJob) kubectl(words string) *process {
	j.Helper()
	return j.run("kubectl " + words).ends(0)
}

// await asks only once a second, since kubectl takes much CPU time.
func (j kubeJob) await(what string, isThere func() bool) {
	j.Helper()
	began := time.Now()
	for !isThere() {
		if time.Since(began) > kubernetesPatience {
			state := j.run("kubectl get job,pods; kubectl logs --prefix --ignore-errors -l job-name=sim; kubectl logs -p --prefix --ignore-errors -l job-name=sim")
			j.Fatalf("still waiting for %s:\n%s%s", what, &state.stdout, &state.stderr)
		}
		time.Sleep(time.Second)
	}
	j.Logf("waited %.0f s for %s", time.Since(began).Seconds(), what)
}

// A kubeRun is one try of the job, which all four ranks have reached.
type kubeRun struct {
	name string            // when it began, in milliseconds
	pids map[string]string // by rank
}

func (j kubeJob) awaitRunAfter(earlier string) (found kubeRun) {
	j.Helper()
	j.await("a new run", func() bool {
		logs := j.run("kubectl logs --tail=-1 --ignore-errors -l job-name=sim").stdout.String()
		runs := map[string]map[string]string{}
		for _, line := range regexp.MustCompile(`run (\d+): rank (\d) of 4 is pid (\d+)`).FindAllStringSubmatch(logs, -1) {
			name, rank, pid := line[1], line[2], line[3]
			if runs[name] == nil {
				runs[name] = map[string]string{}
			}
			runs[name][rank] = pid
			if name > earlier && len(runs[name]) == 4 {
				found = kubeRun{name, runs[name]}
			}
		}
		return found.name != ""
	})
	return found
}

// podOf returns the running pod of an index.
func (j kubeJob) podOf(index int) (name string) {
	j.Helper()
	j.await(fmt.Sprint("pod ", index), func() bool {
		const running = "get pods --field-selector status.phase=Running -l batch.kubernetes.io/job-completion-index=%d " +
			`-o 'go-template={{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.name}}{{end}}{{end}}'`
		name = j.kubectl(fmt.Sprintf(running, index)).stdout.String()
		return name != ""
	})
	return name
}

// inPod leaves it to what follows to show that the script has worked, since the container's end may cut kubectl off.
func (j kubeJob) inPod(index int, script string) {
	j.Helper()
	if p := j.run(fmt.Sprintf("kubectl exec %s -- sh -c '%s'", j.podOf(index), script)); p.wait() != 0 {
		j.Log(p)
	}
}

// beganPromptly checks that the time before a run was Kubernetes's own, and not Muster's.
func (j kubeJob) beganPromptly(run kubeRun) {
	j.Helper()
	var starts []string
	j.await("the containers' states", func() bool {
		starts = strings.Fields(j.kubectl("get pods -o 'jsonpath={..state.running.startedAt}'").stdout.String())
		return len(starts) == 4
	})
	lastStart, err := time.Parse(time.RFC3339, slices.Max(starts))
	j.must(err)
	began, err := strconv.ParseInt(run.name, 10, 64)
	j.must(err)
	delay := time.UnixMilli(began).Sub(lastStart)
	j.Logf("MPI_Init returned %v after the last container had started", delay)
	if delay > 30*time.Second {
		j.Error("that is too late, even on a busy machine")
	}
}

func (j kubeJob) endsAs(condition, reason string) {
	j.Helper()
	var end string
	j.await("the Job's end", func() bool {
		conditions := j.kubectl(`get job sim -o 'jsonpath={range .status.conditions[*]}{.type} {.reason}{"\n"}{end}'`).stdout.String()
		end = regexp.MustCompile(`(?m)^(Complete|Failed) .*`).FindString(conditions)
		return end != ""
	})
	if end != condition+" "+reason {
		j.Errorf("the Job has ended as %q, want %s for %s", end, condition, reason)
	}
}
