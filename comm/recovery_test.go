package comm_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/comm"
	"github.com/muster/muster/internal/testenv"
)

func restarting(t *testing.T, ranks int, options ...string) testenv.Launcher {
	return testenv.Muster(t, append([]string{"-n", strconv.Itoa(ranks), "-restart", "rank", "-max-restarts", "9"}, options...)...)
}

// farm has rank 0 hand out numbers that depend on who asks first, and on how often its patience runs out. The workers' sums agree
// with its own only if each replay sees all that again. An argument RANK:START:STEP kills that process there. "wait" holds all
// ranks half way until the file "go" exists.
func farm(r *rank) {
	const rounds, perRound = 10, 6
	now := struct {
		Step int
		Last uint64
		Sums []uint64
	}{Sums: make([]uint64, r.Size())}
	if saved := r.Restored(); saved != nil {
		r.must(json.Unmarshal(saved, &now))
	}
	host, _ := os.Hostname()
	fmt.Printf("start %d on %s at step %d\n", r.Rank(), host, now.Step)
	for now.Step < rounds {
		for asked := 0; r.Rank() == 0 && asked < perRound*(r.Size()-1); {
			soon, cancel := context.WithTimeout(r.ctx, time.Millisecond)
			m, err := r.Recv(soon, comm.AnySource, 0, nil)
			cancel()
			now.Last = now.Last*1099511628211 + 1 + uint64(m.From)
			if !errors.Is(err, context.DeadlineExceeded) {
				r.must(err)
				r.must(r.Send(r.ctx, m.From, 0, comm.Bytes([]uint64{now.Last})))
				now.Sums[m.From] += now.Last
				asked++
			}
		}
		for asked := 0; r.Rank() > 0 && asked < perRound; asked++ {
			time.Sleep(rand.N(2 * time.Millisecond))
			number := []uint64{0}
			_, err := r.SendRecv(r.ctx, 0, 0, nil, 0, 0, comm.Bytes(number))
			r.must(err)
			now.Sums[r.Rank()] += number[0]
		}
		if slices.Contains(r.args, fmt.Sprint(r.Rank(), ":", r.start, ":", now.Step)) {
			die()
		}
		r.must(r.Barrier(r.ctx))
		now.Step++
		if now.Step%4 == r.Rank()%4 {
			saved, _ := json.Marshal(now)
			r.must(r.Checkpoint(r.ctx, saved))
		}
		if now.Step == rounds/2 && slices.Contains(r.args, "wait") {
			fmt.Printf("half way\n")
			r.awaitFile("go")
		}
	}
	sums, err := comm.Broadcast(r.ctx, r.World, 0, slices.Clone(now.Sums))
	r.must(err)
	r.same(now.Sums[r.Rank()], sums[r.Rank()])
}

func (r *rank) awaitFile(name string) {
	r.must(testenv.Eventually(func() error {
		_, err := os.Stat(name)
		return err
	}))
}

func starts(output string) []string {
	found := regexp.MustCompile(`(?m)^start (\d+) on \S+ at step (\d+)$`).FindAllStringSubmatch(output, -1)
	var all []string
	for _, match := range found {
		all = append(all, match[1]+"@"+match[2])
	}
	slices.Sort(all)
	return all
}

func TestAKilledRankCatchesUpAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ kills, again string }{
		"a worker":                  {"2:0:7", "2@6"},
		"with no checkpoint":        {"0:0:2", "0@0"},
		"the one that records":      {"0:0:6", "0@4"},
		"while it catches up":       {"0:0:7 0:1:5", "0@4 0@4"},
		"all at once":               {"0:0:7 1:0:7 2:0:7 3:0:7", "0@4 1@5 2@6 3@7"},
		"while the others are done": {"3:0:9", "3@7"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output := wantEnd(t, restarting(t, 4, "-cliques", "2"), scene(t, strings.Fields("farm "+c.kills)...), 0)
			want := strings.Fields("0@0 1@0 2@0 3@0 " + c.again)
			slices.Sort(want)
			if got := starts(output); !slices.Equal(got, want) {
				t.Errorf("the ranks start at %v, want %v:\n%s", got, want, output)
			}
		})
	}
}

func TestADeathWithNoRestartLeftEndsTheJobEvenIfRanksMayRunOn(t *testing.T) {
	t.Parallel()
	launcher := testenv.Muster(t, "-n", "3", "-restart", "rank", "-max-restarts", "1", "-disable-auto-cleanup")
	wantEnd(t, launcher, scene(t, "farm", "1:0:2", "1:1:3"), 137, "stopping 2 other ranks")
}

func TestARankThatNeverJoinsLeavesNobodyWaiting(t *testing.T) {
	t.Parallel()
	wantEnd(t, restarting(t, 1), append(scene(t, "farm"), ":", "-n", "1", "true"), 1, "rank 1")
}

func diverge(r *rank) {
	if r.Rank() == 1 {
		r.recv(0, 0)
		r.must(r.Send(r.ctx, 0, 0, nil))
		return
	}
	r.must(r.Send(r.ctx, 1, 0, []byte{byte(r.start)}))
	r.recv(1, 0)
	if r.start == 0 {
		die()
	}
}

func TestAReplayThatTakesAnotherCourseFailsTheJobForGood(t *testing.T) {
	t.Parallel()
	output := wantEnd(t, restarting(t, 2), scene(t, "diverge"), 1, "has taken another course since its restart")
	if strings.Contains(output, "passed") || strings.Contains(output, "restart 2") {
		t.Errorf("the job has gone on:\n%s", output)
	}
}

// hoard sends far more than the limit of the copies. With an argument, the receiver heeds CheckpointDue.
func hoard(r *rank) {
	data := make([]byte, 100<<10)
	for range 200 {
		_, err := r.SendRecv(r.ctx, r.next(), 0, data, r.previous(), 0, nil)
		r.must(err)
		if len(r.args) > 0 && r.CheckpointDue() {
			r.must(r.Checkpoint(r.ctx, nil))
		}
		time.Sleep(time.Millisecond)
	}
}

func TestCopiesMakeACheckpointDue(t *testing.T) {
	t.Parallel()
	restarting(t, 2, "-genv", "MUSTER_COPY_LIMIT", "12").Passes(t, 2, scene(t, "hoard", "heeds")...)
}

func TestAProgramThatNeverSavesIsToldAtTheLimit(t *testing.T) {
	t.Parallel()
	wantEnd(t, restarting(t, 2, "-genv", "MUSTER_COPY_LIMIT", "1"), scene(t, "hoard"), 1, "has reached the limit of 1 MiB for the copies")
}

func overlaps(r *rank) {
	waiting, cancel := context.WithCancel(r.ctx)
	errs := make(chan error)
	for _, call := range []func() error{
		func() error { _, err := r.Recv(waiting, comm.AnySource, 0, nil); return err },
		func() error { return r.Send(waiting, 0, 1, make([]byte, 65<<20)) },
	} {
		for range 2 {
			go func() { errs <- call() }()
		}
		r.fails(<-errs, comm.ErrOverlap)
	}
	r.fails(r.Checkpoint(r.ctx, nil), comm.ErrOverlap)
	cancel()
	r.fails(errors.Join(<-errs, <-errs), context.Canceled)
	r.must(r.Checkpoint(r.ctx, nil))
}

func TestCallsThatAReplayCouldNotOrderAreErrors(t *testing.T) {
	t.Parallel()
	restarting(t, 1).Passes(t, 1, scene(t, "overlaps")...)
}

// torn dies when the job has a part of its second checkpoint, or damages the first one on the job's disk.
func torn(r *rank) {
	if r.start > 0 {
		r.same(string(r.Restored()), "whole")
		return
	}
	r.must(r.Checkpoint(r.ctx, []byte("whole")))
	file, err := filepath.Glob(os.Getenv("MUSTER_CHECKPOINT_DIR") + "/*/*")
	r.must(err)
	if len(r.args) > 0 {
		data, err := os.ReadFile(file[0])
		r.must(errors.Join(err, os.WriteFile(file[0], bytes.Replace(data, []byte("whole"), []byte("whale"), 1), 0)))
		die()
	}
	go func() { _ = r.Checkpoint(r.ctx, make([]byte, 1<<30)) }()
	r.awaitFile(file[0] + ".draft")
	die()
}

func TestATornOrDamagedCheckpointIsNeverUsedAndNothingIsLeft(t *testing.T) {
	t.Parallel()
	saved := t.TempDir()
	wantEnd(t, restarting(t, 1, "-checkpoint-dir", saved), scene(t, "torn"), 0, "passed")
	wantEnd(t, restarting(t, 1, "-checkpoint-dir", saved), scene(t, "torn", "damage"), 1, "cannot start again: its checkpoint or its records are damaged")
	if left, _ := os.ReadDir(saved); len(left) > 0 {
		t.Errorf("the job has left %v", left)
	}
}

func lateDeath(r *rank) { r.afterClose = die }

func TestADeathAfterCloseFailsTheJob(t *testing.T) {
	t.Parallel()
	if output := wantEnd(t, restarting(t, 2), scene(t, "late-death"), 137); strings.Contains(output, "restarting") {
		t.Errorf("a rank has started again:\n%s", output)
	}
}

// slowReplay has rank 0 die, and stay behind until the file "go" exists.
func slowReplay(r *rank) {
	if r.Rank() == 1 {
		r.recv(0, 0)
		r.must(r.Send(r.ctx, 0, 0, nil))
		return
	}
	if r.start > 0 {
		r.awaitFile("go")
	} else {
		r.must(testenv.Eventually(func() error {
			if !r.CheckpointDue() {
				return errors.New("no checkpoint is due")
			}
			return r.Checkpoint(r.ctx, nil)
		}))
	}
	r.must(r.Send(r.ctx, 1, 0, nil))
	r.recv(1, 0)
	if r.start == 0 {
		die()
	}
}

// startSlowReplay returns when rank 0 is catching up.
func startSlowReplay(t *testing.T, folder string) (job *exec.Cmd, status string) {
	words := slices.Concat(restarting(t, 2, "-checkpoint-interval", "20ms", "-events", "events"), scene(t, "slow-replay"))
	job = exec.CommandContext(t.Context(), words[0], words[1:]...)
	job.Dir, job.Env = folder, append(os.Environ(), "TMPDIR="+folder)
	if err := job.Start(); err != nil {
		t.Fatal(err)
	}
	if err := testenv.Eventually(func() error {
		status, _ = testenv.Muster(t).Run(t, "-status", strconv.Itoa(job.Process.Pid))
		if !strings.Contains(status, "catching-up") {
			return errors.New(status)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return job, status
}

func TestStatusAndEventsShowCheckpointsAndARankThatIsCatchingUp(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	job, status := startSlowReplay(t, folder)
	if !regexp.MustCompile(`CHECKPOINT\n0 .* catching-up .* ago\n1 .* running .* none\n`).MatchString(status) {
		t.Errorf("the status is:\n%s", status)
	}
	if err := errors.Join(os.WriteFile(folder+"/go", nil, 0o600), job.Wait()); err != nil {
		t.Fatal(err)
	}
	events, _ := os.ReadFile(folder + "/events")
	if !regexp.MustCompile(`(?s)"checkpoint_saved","rank":0,"group":0,"bytes":[1-9].*"restart".*"caught_up","rank":0`).Match(events) {
		t.Errorf("the events are:\n%s", events)
	}
}

func TestThePrivateFolderGoesEvenIfMpiexecIsKilled(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	job, _ := startSlowReplay(t, folder)
	kept, _ := filepath.Glob(folder + "/muster-journal-*")
	if len(kept) != 1 {
		t.Fatalf("the job's folders are %v", kept)
	}
	if info, err := os.Stat(kept[0]); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v, %v", info.Mode(), err)
	}
	_ = job.Process.Kill()
	_ = job.Wait()
	if err := testenv.Eventually(func() error {
		if _, err := os.Stat(kept[0]); err == nil {
			return os.ErrExist
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
}

func TestAnIntervalThatReachesNoRankIsNamed(t *testing.T) {
	t.Parallel()
	wantEnd(t, restarting(t, 1, "-checkpoint-interval", "1s"), []string{"true"}, 0, "-checkpoint-interval has had no effect")
}

func TestRanksMoveBetweenHostsOverSSH(t *testing.T) {
	t.Parallel()
	script := testenv.Cluster{Nodes: 4}.Command(t, "bash", append([]string{testenv.Testdata(t, "cluster/comm/hosts.sh")}, scene(t, "farm")...)...)
	script.Dir = t.TempDir()
	script.Env = append(os.Environ(), "PATH="+filepath.Dir(testenv.Mpiexec(t))+":"+filepath.Dir(testenv.Pmiserv(t))+":"+os.Getenv("PATH"))
	if output, err := script.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}
