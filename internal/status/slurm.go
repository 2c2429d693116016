package status

import (
	"bytes"
	"cmp"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/launch/slurm"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

//go:embed slurm.sh
var slurmScript string

// failureMark starts a line of slurm.sh about an mpiexec that has not answered.
const failureMark = "muster-status: "

// askSlurmJob shows each mpiexec of a Slurm job. If only some of them answer, it returns both a text and an error.
func askSlurmJob(query spec.Query) (string, error) {
	job, err := slurm.FindJob(query.SlurmJob)
	if err != nil {
		return "", err
	}
	thisHost, err := os.Hostname()
	if err != nil {
		return "", err
	}
	script := []string{"/bin/sh", "-c", slurmScript, "sh", job.ID, failureMark, socketPrefix()}
	if query.Stacks {
		script = append(script, "-stacks")
	}

	reports, err := collect(exec.Command(script[0], script[1:]...), thisHost) // Under salloc, mpiexec is here.
	if len(reports) == 0 && err == nil {
		reports, err = collect(job.Visit(script...), job.Node)
	}
	if len(reports) == 0 && err == nil {
		return "", noMpiexec(query.SlurmJob, job, thisHost)
	}
	text, formatErr := slurmText(reports, query)
	return text, cmp.Or(err, formatErr)
}

// collect runs slurm.sh by way of a command. The error is about the first mpiexec that has not answered, or about the command.
func collect(command *exec.Cmd, host string) (reports []Report, err error) {
	var output, complaints bytes.Buffer
	command.Stdout, command.Stderr = &output, &complaints
	wait, err := new(sys.Supervisor).Start(command)
	if err == nil {
		err = wait()
	}
	if err != nil {
		err = errors.New(cmp.Or(cause(complaints.String()), err.Error()))
	}
	for line := range strings.Lines(output.String()) { // A site's prolog may print lines too.
		var report Report
		if json.Unmarshal([]byte(line), &report) == nil && report.V == version {
			report.Host = host
			reports = append(reports, report)
		} else if failure, isMarked := strings.CutPrefix(line, failureMark); isMarked && err == nil {
			err = errors.New(strings.TrimSpace(failure))
		}
	}
	slices.SortFunc(reports, func(a, b Report) int { return a.Started.Compare(b.Started) })
	if err != nil {
		err = fmt.Errorf("on %s: %w", host, err)
	}
	return reports, err
}

// cause picks one line from the stderr of a command that has failed. srun may have put warnings before its error.
func cause(complaints string) string {
	lines := strings.Split(strings.TrimSpace(complaints), "\n")
	return lines[max(0, slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "error: ") }))]
}

func noMpiexec(name string, job slurm.RunningJob, thisHost string) error {
	text := fmt.Sprintf("job %s is running no mpiexec of Muster's, either on %s or on this host", name, job.Node)
	shortName := func(host string) string { return strings.Split(host, ".")[0] }
	if job.SessionHost != "" && shortName(job.SessionHost) != shortName(thisHost) {
		text += "; its salloc or srun was started on " + job.SessionHost + ", so ask there"
	}
	return errors.New(text)
}

// slurmText has a line of JSON for each report, or its table under a heading.
func slurmText(reports []Report, query spec.Query) (string, error) {
	var texts []string
	for _, report := range reports {
		if query.JSON {
			line, err := asJSON(report)
			if err != nil {
				return "", err
			}
			texts = append(texts, line)
			continue
		}
		if len(texts) > 0 {
			texts = append(texts, "\n")
		}
		heading := fmt.Sprintf("mpiexec %d on %s, for %s: %s", report.PID, report.Host, report.age(), report.command())
		texts = append(texts, console.Printable(heading)+"\n", report.text(query.Stacks))
	}
	return strings.Join(texts, ""), nil
}
