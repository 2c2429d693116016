package cmdline

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

func quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// confine moves to a folder that holds only the file f, and skips a case that has a slash. Without one, no name leads
// farther than the folder above, which is the test's too.
func confine(t *testing.T, folder, file string, others ...string) {
	if strings.Contains(file+strings.Join(others, ""), "/") {
		t.Skip()
	}
	t.Chdir(folder)
	if err := os.WriteFile("f", []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
}

// FuzzCommandLine takes arguments and variables with bars between them.
func FuzzCommandLine(f *testing.F) {
	samples := strings.NewReplacer("HOST[:SLOTS],...", "a:2,u@b", "HOST:PORT", "h:1", "FILE", "f", "TIME", "1m", "PART", "core:2", "RANKS", "0-1",
		"PATTERN", "%r%T", "LIST", "0-1", "MAP", "(0,1,2),0", "NAME", "ssh", "SIG", "USR2", "N", "2", "K", "2", " ", "|")
	for o := range newTable().rows {
		f.Add(strings.TrimSuffix("-n|2|-"+strings.Fields(o.names)[0]+"|"+samples.Replace(o.values), "|")+"|a", "", "")
	}
	for _, v := range newTable().variables() {
		f.Add("a", strings.Fields(v.names)[0]+"=1", "")
	}
	f.Add("-map-by|ppr:1:core:PE=1|-bind-to|user:0+1,1x2|a|:|-host|h:7000:0|b", "MUSTER_OPTIONS=-genv A 'b c'", "")
	f.Add("-f|f|-nolocal|-rr|a", "", "n[1-2] slots=2 binding=core\nlocalhost")
	f.Add("-N|1|-n|3|a", "SLURM_JOB_NODELIST=n[1-2]|SLURM_NNODES=2|SLURM_TASKS_PER_NODE=2(x2)", "")
	f.Add("-configfile|f", "", "-l\n-n 2 \\\n a \"b\\$\" # c\r\n-wdir d b : c")
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, args, env, file string) {
		confine(t, folder, file, args, env)
		command, err := Parse(strings.Split(args, "|"), strings.Split(env, "|"))
		switch {
		case err != nil:
			if said := err.Error(); said == "" || len(said) > 2000+8*len(args+env+file) {
				t.Errorf("the error is %q", said)
			}
		case command.Text == "" && command.Query == nil:
			checkRunnable(t, command.Job)
		}
	})
}

// checkRunnable does with a job what its start would: it gives each rank a node, a seat and a label.
func checkRunnable(t *testing.T, job spec.Job) {
	size := spec.Size(job.Apps)
	if size < 1 || size > spec.MaxRanks || min(job.Timeout, job.Grace, job.SignalGrace) < 0 {
		t.Fatalf("%d ranks in %+v", size, job)
	}
	for _, app := range job.Apps {
		if app.Ranks < 1 || (len(app.Args) == 0) != (job.Node.Singleton != nil) {
			t.Fatalf("the program is %+v", app)
		}
	}
	for _, pattern := range []spec.Pattern{job.Output.Prefix, job.Output.OutFile, job.Output.ErrFile} {
		if text := pattern.Append(nil, spec.Origin{Host: "h"}); (len(text) == 0) != (pattern == "") {
			t.Errorf("the pattern %q gives %q", pattern, text)
		}
	}
	plan := place.New(job, hostname(t))
	if nodes := plan.Deal(0, job.Apps); len(nodes) != size || slices.Max(nodes) >= len(plan.Hosts) {
		t.Errorf("%d ranks are dealt to %v, of %d nodes", size, nodes, len(plan.Hosts))
	}
	last := msg.Launch{Size: size, Apps: job.Apps, Ranks: []int{size - 1}, Turns: []int{size - 1}, Neighbors: size}
	if seats, err := place.Seats(sys.This(), job.Node.Placement, last, nil); err == nil && job.Node.Placement.Binds() && len(seats[0].CPUs) == 0 {
		t.Errorf("%+v binds the last rank to no CPU", job.Node.Placement)
	}
}

// FuzzConfigFile wants a file of one line to mean what its words do on the command line.
func FuzzConfigFile(f *testing.F) {
	f.Add(`a "b" \ 'c' #`)
	f.Add("-l -genv A=\"b\\\"$\" -n 2 \\ \r\n a '' : -hosts b:2 -x C d\\ e # f")
	f.Add("-n 2 a\nit's\x00")
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		confine(t, folder, "\ufeff"+text)
		if !strings.ContainsAny(text, "\x00\r\n") {
			if lines, err := splitLines(quoted(text), position{}); err != nil || len(lines) != 1 || !slices.Equal(texts(lines[0]), []string{text}) {
				t.Errorf("quoted, %q came back as %v, %v", text, lines, err)
			}
		}
		filed, fileErr := Parse([]string{"-configfile", "f"}, nil)
		lines, err := splitLines(text, position{"f", 1})
		if err != nil && (fileErr == nil || !strings.HasPrefix(fileErr.Error(), "f:")) {
			t.Errorf("the error for %q is %v, which has no position", err, fileErr)
		}
		// A byte-order mark has what is not UTF-8 replaced, and -V alone is special.
		if len(lines) != 1 || strings.ToValidUTF8(text, "") != text || len(lines[0]) == 1 {
			return
		}
		if typed, err := Parse(texts(lines[0]), nil); (err == nil) != (fileErr == nil) || !reflect.DeepEqual(typed, filed) {
			t.Errorf("typed it is %+v, %v\nin a file %+v, %v", typed, err, filed, fileErr)
		}
	})
}
