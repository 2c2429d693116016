package cmdline

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mitchellh/go-wordwrap"
)

const (
	helpWidth  = 100
	helpIndent = 34 // The second column starts here.
)

const usage = "Usage: mpiexec [OPTION]... PROGRAM [ARG]... [: [OPTION]... PROGRAM [ARG]...]...\n"

const examples = `Examples:
  mpiexec -n 4 ./app                           run 4 ranks on this host
  mpiexec -hosts a:8,b:8 ./app                 run 8 ranks on each of two hosts
  mpiexec -n 1 ./lead : -n 7 ./work            run two programs as one job
  mpiexec -n 4 -bind-to numa -threads 8 ./app  run MPI with OpenMP
  mpiexec -panes all -n 4 gdb ./app            debug each rank in a pane of tmux
  mpiexec -pool make -j 50                     share the CPUs among many jobs
  mpiexec -status 4100 -stacks                 see where the job with that pid is stuck
`

// mainOptions are what plain -help lists, under these headings. That text must fit in 50 lines.
func mainOptions() []struct{ title, names string } {
	return []struct{ title, names string }{
		{"What runs where", "n hosts hostfile ppn wdir genv bind-to map-by threads gpus-per-proc pool"},
		{"Input and output", "l outfile-pattern stdin"},
		{"Failures and time limits", "timeout fail-fast max-restarts checkpoint-signal"},
		{"Debugging", "status stacks panes interactive summary"},
	}
}

// help returns the text for -help, given the words that follow it.
func (t table) help(rest []string) string {
	switch {
	case len(rest) == 0 || plainName(rest[0]) == "":
		return t.shortHelp()
	case rest[0] == "all":
		return t.fullHelp()
	}
	return t.search(rest[0])
}

func (t table) shortHelp() string {
	var text strings.Builder
	text.WriteString(usage + "\n" + examples)
	for _, group := range mainOptions() {
		fmt.Fprintf(&text, "\n%s:\n", group.title)
		for name := range strings.FieldsSeq(group.names) {
			o := t.find(name)
			writeColumns(&text, strings.TrimSpace("-"+name+" "+o.values), o.summary())
		}
	}
	return text.String() + "\nmpiexec -help WORD shows the options that match, as in -help gpu. mpiexec -help all lists them all.\n"
}

func (t table) fullHelp() string {
	var text strings.Builder
	text.WriteString(usage + "\nOptions take one dash or two, and their value as the next word or after =. They end at --.\n")
	for _, s := range t {
		fmt.Fprintf(&text, "\n%s:\n", s.title)
		for _, o := range s.options {
			writeColumns(&text, o.synopsis(), o.summary())
		}
	}
	text.WriteString("\nVariables:\n")
	for _, v := range t.variables() {
		writeColumns(&text, strings.ReplaceAll(v.names, " ", ", "), v.help)
	}
	text.WriteString("\nKeys of Open MPI's launcher:\n")
	for _, k := range keyHelp() {
		writeColumns(&text, strings.ReplaceAll(k.names, " ", ", "), k.help)
	}
	return text.String()
}

func keyHelp() (rows []variable) {
	for _, k := range launcherKeys() {
		help := strings.ReplaceAll(cmp.Or(k.help, k.means, "refused: "+k.refusal), "$", "VALUE")
		if k.isFlag {
			help = "if true, " + help
		}
		rows = append(rows, variable{k.names, help})
	}
	return rows
}

func writeColumns(text *strings.Builder, left, right string) {
	margin := "\n" + strings.Repeat(" ", helpIndent)
	left = "  " + wrap(left, 2)
	if len(left) > helpIndent-2 {
		left += margin
	}
	fmt.Fprintf(text, "%-*s%s\n", helpIndent, left, wrap(right, helpIndent))
}

// wrap breaks a text that starts at the column indent.
func wrap(text string, indent int) string {
	return strings.ReplaceAll(wordwrap.WrapString(text, uint(helpWidth-indent)), "\n", "\n"+strings.Repeat(" ", indent))
}

// variables returns all the environment variables that configure mpiexec.
func (t table) variables() []variable {
	var defaults []variable
	for o := range t.rows {
		if o.variables != "" {
			defaults = append(defaults, variable{o.variables, "the default of -" + strings.Fields(o.names)[0]})
		}
	}
	defaults = append(defaults, otherVariables()...)
	for _, refused := range refusedIntelVariables() {
		defaults = append(defaults, variable{refused.names, "refused: " + refused.help})
	}
	return defaults
}

func (o *option) synopsis() string {
	return strings.TrimSpace("-" + strings.ReplaceAll(o.names, " ", ", -") + " " + o.values)
}

func (o *option) summary() string {
	return cmp.Or(o.help, "refused: "+o.refusal)
}

// explanation returns all that there is to say of an option, in sentences.
func (o *option) explanation() string {
	summary := o.summary()
	if first, _, _ := strings.Cut(summary, " "); strings.Trim(first, "abcdefghijklmnopqrstuvwxyz:") == "" { // The first word is no literal, such as -ppn.
		summary = strings.ToUpper(summary[:1]) + summary[1:]
	}
	sentences := []string{summary + "."}
	if o.detail != "" {
		sentences = append(sentences, o.detail)
	}
	if o.firstForAll {
		sentences = append(sentences, "Ahead of the first program it is for all programs, and after a colon for that one.")
	}
	if o.variables != "" {
		sentences = append(sentences, "The default comes from "+strings.ReplaceAll(o.variables, " ", " or ")+".")
	}
	return strings.Join(sentences, " ")
}

func (o *option) describe() string {
	return wrap(o.synopsis(), 0) + "\n    " + wrap(o.explanation(), 4) + "\n"
}

// version returns the text for -version. It has the words by which tools recognise a launcher with Hydra's options.
// It must not name Open MPI, or they would use Open MPI's options.
func version() string {
	number := Release()
	return "mpiexec (Muster) " + number + "\n" +
		"Muster takes the options of MPICH's HYDRA. For scripts that read HYDRA build details:\n" +
		"    Version: " + number + "\n"
}
