package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

// A verdict is a status, and a pattern for the one line that goes with it. An empty pattern means no line.
type verdict struct {
	status int
	line   string
}

// allow makes a verdict right for each of the job's commands. A join may have its line from the server, under the job's name.
func (t *trial) allow(status int, format string, args ...any) {
	v := verdict{status, fmt.Sprintf(format, args...)}
	if t.style == joined && v.line != "" {
		v.line = fmt.Sprintf("(job %s: )?(%s)", t.mark, v.line)
	}
	for _, c := range t.commands {
		c.verdicts = append(c.verdicts, v)
	}
}

// On a busy machine, a join may say this before the others have come.
var reminder = regexp.MustCompile(`^pmiserv: job \w+: waiting for ranks? [-,\d]+\n$`)

// ownLines returns what stderr has from others than ranks.
func (c *command) ownLines() (own string) {
	for line := range strings.Lines(c.stderr.String()) {
		isCutShort := c.status < 0 && !strings.HasSuffix(line, "\n")
		if !strings.HasPrefix(line, "rank ") && !reminder.MatchString(line) && !isCutShort {
			own += line
		}
	}
	return own
}

func (c *command) succeeded() bool { return c.status == 0 && c.ownLines() == "" }

// furtherLosses is the line that may follow a verdict, about other hosts or files that are lost too.
const furtherLosses = `(mpiexec: (lost \S+ with the host above it|lost \S+: its agent reached the host's limit|cannot write to .+: no space left on device).*\n)*`

func (c *command) has(v verdict) bool {
	if v.line != "" {
		v.line = filepath.Base(c.words[0]) + ": (" + v.line + ")\n" + furtherLosses
	}
	return c.status == v.status && regexp.MustCompile("^"+v.line+"$").MatchString(c.ownLines())
}

func (t *trial) checkVerdict(c *command) {
	switch {
	case strings.Contains(c.ownLines(), "SIGABRT: abort"):
		t.find(hangs, "%s", c)
	case (t.mustSpeak || !c.succeeded()) && !slices.ContainsFunc(c.verdicts, c.has):
		t.find(wrongVerdicts, "status %d and %.300q, want one of %v", c.status, c.ownLines(), c.verdicts)
	case c.status == 0:
		for _, n := range c.nodes {
			if slices.ContainsFunc(n.ranks, func(rank int) bool { return !t.journal.of(rank).ended }) {
				t.find(wrongVerdicts, "status 0, though a rank on %s has not got to its end", n.name)
			}
		}
	}
}

// checkOutput wants each rank's lines whole, in order and once, and all of those that the rank knows it has written.
func (t *trial) checkOutput(c *command) {
	for _, n := range c.nodes {
		for _, rank := range n.ranks {
			batches, stdout := t.journal.of(rank).batches, c.stdout.String()
			isUnheard := !strings.Contains("\n"+stdout+"\n"+c.stderr.String(), fmt.Sprintf("\nrank %d ", rank))
			if c.status != 0 && (n.severed || (n.lostKeeper && isUnheard)) {
				batches = 0
			}
			lines := batches * t.lines
			if t.outputFiles {
				text, _ := os.ReadFile(t.file(fmt.Sprint("disk/", rank))) // there may have been no room for it
				stdout = string(text)
				if c.status != 0 {
					lines = 0
				}
			}
			t.checkLines("stdout", stdout, rank, lines)
			t.checkLines("stderr", c.stderr.String(), rank, batches)
		}
	}
}

func (t *trial) checkLines(stream, text string, rank, least int) {
	prefix, count := fmt.Sprintf("rank %d ", rank), 0
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, prefix) {
			continue
		}
		want := fmt.Sprintf("%sline %0400d\n", prefix, count+1)
		if line == want {
			count++
		} else if !strings.HasPrefix(want, line) { // as the very last is, if the writer is killed or the disk is full
			t.find(lostOutput, "after line %d of rank %d, %s has %q", count, rank, stream, line)
			return
		}
	}
	if count < least {
		t.find(lostOutput, "%s has %d lines of rank %d, which wrote %d", stream, count, rank, least)
	}
}

func (t *trial) checkFiles() {
	isMeantToStay := func(file string) bool {
		isCopy, _ := filepath.Match("muster-*", filepath.Base(file))
		isMarker, _ := filepath.Match(".muster_*", filepath.Base(file))
		return isCopy || (isMarker && t.commands[0].status == -int(unix.SIGKILL))
	}
	roots := []string{"/"}
	for _, n := range t.nodes {
		if t.style == ssh {
			roots = append(roots, rootOf(n.name))
		}
	}
	err := testenv.Eventually(func() error { // a keeper on another host outlives its ranks
		left := slices.DeleteFunc(slices.Concat(filesBelow(t.file("litter")), filesBelow(t.file("disk/tmp"))), isMeantToStay)
		for _, root := range roots {
			left = append(left, must(filepath.Glob(fmt.Sprintf("%sdev/shm/*_%s", root, t.mark)))...)
		}
		return noneOf(left)
	})
	if err != nil {
		t.find(leftoverFiles, "%v", err)
	}
}
