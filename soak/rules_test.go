package soak

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

// rules holds a mix that has ended to the promises that internal/simulation checks too.
type rules struct {
	*mix
	history
	said        string // These are mpiexec's own lines.
	lastAttempt int    // It is 0 under -restart rank. It may have ended before any rank ran.
}

func (m *mix) judge() {
	// What a dead process leaves may end after mpiexec, and so may a login that is given up.
	m.abrupt = m.hasBlow(isBreakdown) || m.status < 0 || (m.reach != nowhere && !m.wasUnharmed())
	if m.wasStruckBy("Ctrl-Z") && m.wasStruckBy("link silent") { // Such a host's ranks stay stopped until the network is back.
		m.resetWires()
	}
	m.checkProcesses()
	r := rules{mix: m, history: m.history()}
	for line := range strings.Lines(m.stderr.finish()) {
		_, own, isOwn := strings.Cut(line, "mpiexec: ")
		if isOwn {
			r.said += own
		}
	}
	r.lastAttempt = strings.Count(r.said, "restarting the job")
	output := m.collectOutput()
	if m.hasHung {
		m.find(hangs, "mpiexec still ran after %v", testenv.Patience)
		return
	}
	r.checkStatus()
	r.checkOutput(output)
	r.checkLostHosts()
	r.checkInput()
	r.checkSaves()
	r.checkAttempts()
	r.checkBlame()
	r.checkMasterAddress()
	r.checkFiles()
}

func (m *mix) hasBlow(class mishapClass) bool {
	return slices.ContainsFunc(m.blows, func(b blow) bool { return b.kind.class == class })
}

func (m *mix) wasStruckBy(name string) bool {
	return slices.ContainsFunc(m.blows, func(b blow) bool { return b.kind.name == name })
}

// wasUnharmed reports whether the job had every reason to succeed.
func (m *mix) wasUnharmed() bool {
	isTimedOut := m.has(timesOut) && m.status == 124
	return !m.hasBlow(isDeath) && !m.hasBlow(isSignal) && !m.hasBlow(isBreakdown) && !isTimedOut
}

func (m *mix) collectOutput() (output []string) {
	for _, r := range m.readers {
		output = append(output, r.finish())
	}
	for _, name := range filesBelow(m.file("out")) {
		if must(os.Stat(name)).Mode().IsRegular() {
			output = append(output, string(must(os.ReadFile(name))))
		}
	}
	return output
}

func (r rules) hasSaid(pattern string) bool { return regexp.MustCompile(pattern).MatchString(r.said) }

func (r rules) hasNamedAsLost(host string) bool {
	return r.hasSaid(`(lost|with it|likewise( \S+,)*) ` + regexp.QuoteMeta(host) + `\b`)
}

// isReplaced reports whether a later start has taken the place of a life.
func (r rules) isReplaced(l *life) bool {
	return slices.ContainsFunc(r.lives, func(other *life) bool { return r.replaces(other, l) })
}

func (m *mix) replaces(later, earlier *life) bool {
	if m.has(restartsRanks) && (later.rank != earlier.rank || later.isSpawned != earlier.isSpawned) {
		return false
	}
	return later.attempt > earlier.attempt
}

// mustSucceed reports whether status 0 vouches for a life. A spawn that fails is only an error to the rank that asked.
func (r rules) mustSucceed(l *life) bool {
	if l.isSpawned && (r.has(restartsRanks) || r.hasSaid("could not spawn")) {
		return false
	}
	return l.attempt >= r.lastAttempt && !r.isReplaced(l)
}

func (r rules) checkStatus() {
	diedBeforeItsHandler := r.status == -int(unix.SIGTERM) && r.hasBlow(isSignal) && r.steps == 0
	switch {
	case diedBeforeItsHandler:
	case r.status < 0 || strings.Contains(r.stderr.text.String(), "\ngoroutine "):
		r.find(wrongVerdicts, "one of Muster's processes has crashed")
	case r.status != 0 && r.said == "":
		r.find(wrongVerdicts, "the status is %d, and nothing is said", r.status)
	case r.status != 0 && r.wasUnharmed():
		r.find(wrongVerdicts, "the status is %d, though nothing has gone wrong", r.status)
	case r.status == 0:
		ranks := 0
		for _, l := range r.where(r.mustSucceed) {
			if !l.hasEnded {
				r.find(wrongVerdicts, "the status is 0, though %v has not got to its end", l)
			}
			if !l.isSpawned {
				ranks++
			}
		}
		if ranks != r.size {
			r.find(wrongVerdicts, "the status is 0, though the last attempt had %d ranks", ranks)
		}
	}
}

// checkOutput wants each line that a rank knows it has written, whole, in order and once, or else a line that owns up.
func (r rules) checkOutput(output []string) {
	arrived := map[int]int{} // This counts the lines of each pid.
	for _, text := range output {
		for line := range strings.Lines(text) {
			var pid int
			_, err := fmt.Sscanf(line, "pid %d line", &pid)
			if err != nil { // It is cut short, or comes from the MPI library.
				continue
			}
			want := fmt.Sprintf("pid %d line %0400d\n", pid, arrived[pid]+1)
			if line == want {
				arrived[pid]++
			} else if !strings.HasPrefix(want, strings.TrimSuffix(line, "\n")) && !r.hasSaid("dropped output") {
				r.find(lostOutput, "after line %d of pid %d comes %q", arrived[pid], pid, line)
				return
			}
		}
	}
	for _, l := range r.where(func(l *life) bool { return arrived[l.pid] < l.lines }) {
		isOwnedUp := r.hasNamedAsLost(l.host) || r.hasSaid("dropped output|cannot write")
		if !isOwnedUp || (r.status == 0 && r.mustSucceed(l)) {
			r.find(lostOutput, "%v wrote %d lines, and %d have arrived", l, l.lines, arrived[l.pid])
		}
	}
}

// checkLostHosts wants a host named if a breakdown has cost it a rank, and no host reported as lost twice.
// It needs a single blow, since after several the journal does not tell which of them has ended a rank.
func (r rules) checkLostHosts() {
	if len(r.blows) != 1 || !r.hasBlow(isBreakdown) || r.has(timesOut) {
		return
	}
	b := r.blows[0]
	for _, l := range r.lives {
		isCutShort := slices.Contains(b.hosts, l.host) && l.firstStep <= b.before.steps && !l.hasEnded
		if isCutShort && !strings.Contains(r.said, l.host) {
			r.find(wrongVerdicts, "%v is cut short, and its host is never named", l)
			return
		}
	}
	for _, host := range b.hosts {
		reports := regexp.MustCompile(`(?m)^lost .*\b`+regexp.QuoteMeta(host)+`\b`).FindAllString(r.said, -1)
		if len(reports) > 1 && r.lastAttempt == 0 {
			r.find(wrongVerdicts, "%s is reported as lost %d times", host, len(reports))
		}
	}
}

// furthestRead returns how far the ranks of an attempt have got in stdin. A rank that died in a read leaves that in doubt.
func (r rules) furthestRead(attempt int) (least, most int) {
	for rank := range r.size {
		known, inDoubt := 0, 0
		for _, l := range r.lives {
			if l.rank == rank && (l.attempt == attempt || r.has(restartsRanks)) {
				known += l.bytesRead
				if l.isReading {
					inDoubt += inputLineSize
				}
			}
		}
		least, most = max(least, known), max(most, known+inDoubt)
	}
	return least, most
}

var droppedInput = regexp.MustCompile(`dropped (\d+) bytes? of stdin`)

// checkInput wants what is gone from stdin to be what the ranks have read, and what is said to be dropped.
func (r rules) checkInput() {
	if r.stdin == nil {
		return
	}
	gone := inputSize - len(must(io.ReadAll(r.stdin)))
	least, most := r.furthestRead(r.lastAttempt)
	if r.has(stdinPipe) { // A pipe goes on from one attempt to the next, and a file is read again.
		for attempt := range r.lastAttempt {
			leastThen, mostThen := r.furthestRead(attempt)
			least, most = least+leastThen, most+mostThen
		}
	}
	dropped := 0
	for _, match := range droppedInput.FindAllStringSubmatch(r.said, -1) {
		dropped += must(strconv.Atoi(match[1]))
	}
	// Nobody can know how far a rank on a lost host has read.
	isUnknown := slices.ContainsFunc(r.hosts, func(h *host) bool { return r.hasNamedAsLost(h.name) })
	if gone-dropped > most || (gone-dropped < least && !isUnknown) {
		r.find(lostInput, "%d bytes of stdin are gone and %d are said to be dropped, but the ranks have read %d to %d", gone, dropped, least, most)
	}
}

func (r rules) checkSaves() {
	if r.hasSaid("killed by SIGUSR2") || r.status == 128+int(unix.SIGUSR2) {
		r.find(lostSaves, "a rank has died of the checkpoint signal")
	}
	if len(r.blows) != 1 || !r.hasBlow(isSignal) || r.has(timesOut) {
		return
	}
	before := r.blows[0].before
	for _, host := range r.blows[0].hosts {
		// A signal kills an agent or a keeper that is so new that it has no handler, and then that is a breakdown.
		if !slices.ContainsFunc(before.lives, func(l *life) bool { return l.host == host }) {
			return
		}
	}
	for _, l := range r.lives {
		if l.firstStep <= before.steps && !l.hasEnded && l.lastSave <= before.steps {
			r.find(lostSaves, "%v had its handler, and has not saved", l)
		}
	}
}

// mustFollow reports whether one life may begin only when another is over.
func (m *mix) mustFollow(later, earlier *life) bool {
	// The journal cannot tell apart the groups that several starts of one rank have spawned.
	isInDoubt := m.has(restartsRanks) && later.isSpawned
	return m.replaces(later, earlier) && !isInDoubt
}

func (r rules) checkAttempts() {
	for _, earlier := range r.lives {
		for _, later := range r.lives {
			if r.mustFollow(later, earlier) && earlier.lastStep > later.firstStep {
				r.find(overlaps, "%v took step %d, after %v had begun", earlier, earlier.lastStep, later)
				return
			}
		}
	}
}

// watchAttempts looks at the processes while the job runs, since a rank that waits in a barrier takes no steps.
func (m *mix) watchAttempts() {
	for m.sleep(20 * time.Millisecond) {
		lives := m.history().lives
		for _, earlier := range lives {
			later := slices.IndexFunc(lives, func(l *life) bool { return m.mustFollow(l, earlier) })
			if later >= 0 && m.isAlive(earlier) {
				m.find(overlaps, "%v is alive, though %v has begun", earlier, lives[later])
				return
			}
		}
	}
}

var writtenOff = regexp.MustCompile(`restart(?:ing the job)? without (.+?)(?: in \d|:)`)

func (r rules) checkBlame() {
	for _, match := range writtenOff.FindAllStringSubmatch(r.said, -1) {
		for _, h := range r.hosts {
			isStruck := slices.ContainsFunc(r.blows, func(b blow) bool { return slices.Contains(b.hosts, h.name) })
			if strings.Contains(match[1], h.name) && !isStruck {
				r.find(wrongBlames, "%s is written off, though nothing has struck it", h.name)
			}
		}
	}
}

func (r rules) checkMasterAddress() {
	if !r.has(torch) {
		return
	}
	here := must(os.Hostname())
	for _, first := range r.where(func(l *life) bool { return l.rank == 0 && !l.isSpawned }) {
		peers := r.where(func(l *life) bool { return !l.isSpawned && (l.attempt == first.attempt || r.has(restartsRanks)) })
		areAllHere := !slices.ContainsFunc(peers, func(l *life) bool { return l.host != here })
		for _, l := range peers {
			isRight := l.masterAddress == first.host || (l.masterAddress == "127.0.0.1" && areAllHere)
			if !isRight {
				r.find(staleValues, "rank 0 is on %s, and MASTER_ADDR is %s for %v", first.host, l.masterAddress, l)
				return
			}
		}
	}
}

// checkFiles looks in TMPDIR, which is also the working folder. The census at the end looks in /dev/shm.
func (r rules) checkFiles() {
	err := testenv.Eventually(func() error { // A keeper on another host outlives its ranks.
		return noneOf(filesBelow(r.file("litter")))
	})
	if err != nil {
		r.find(leftoverFiles, "%v", err)
	}
}
