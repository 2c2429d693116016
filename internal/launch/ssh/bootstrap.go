package ssh

import (
	"bufio"
	_ "embed" // for the script
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

//go:embed bootstrap.sh
var bootstrapScript string

// maxLoginNoise bounds what a login may print on stdout before the agent starts.
const maxLoginNoise = 1 << 20

// A dialogue is this end of bootstrap.sh. Each line of the script is the login's mark, a word, and perhaps more:
//
//	begun       the login is through
//	send        it wants the binary
//	sum HASH    it has received this, and wants a line that says whether that is intact
//	fail TEXT   it gives up
//	ready       the agent starts, and stdin is its own
//	data N      from the agent: the next N bytes belong to the link
//	ended N     the agent has, with this status. The login may stay open for a process that its files have started.
type dialogue struct {
	*login
	lines     *bufio.Reader
	begun     bool
	noise     int
	lastNoise string
	unread    int // of the agent's data
}

// bootstrap starts the agent in a new login. It calls progress at each sign that the host is getting on.
func bootstrap(l *login, self *launch.Build, cluster spec.Cluster, host spec.Host, progress func()) (*link.Link, error) {
	variables, err := scriptVariables(l.mark, self, cluster)
	if err != nil {
		return nil, err
	}
	variables = append(variables, gpuVariables(cluster.GPUs, host)...)
	variables = append(variables, limitVariables(host.Limits)...)
	if _, err := io.WriteString(l, launch.Script(variables, bootstrapScript)); err != nil {
		return nil, err
	}
	d := &dialogue{login: l, lines: bufio.NewReaderSize(l, 32<<10)}
	for err == nil {
		var word, rest string
		word, rest, err = d.next()
		progress()
		switch word {
		case "begun":
			d.begun = true
			d.lastNoise = ""
		case "send":
			_, err = io.Copy(progressWriter{l, progress}, self.Content())
		case "sum":
			err = d.judge(rest, self)
		case "fail":
			err = errors.New(rest)
		case "ready":
			return d.open()
		}
	}
	return nil, err
}

// nextLine reads one line of the login's stdout. The word is empty for a line that lacks the mark.
func (d *dialogue) nextLine() (word, rest string, err error) {
	raw, err := d.lines.ReadSlice('\n')
	line := strings.TrimSpace(string(raw))
	if said, marked := strings.CutPrefix(line, d.mark+" "); marked && err == nil {
		word, rest, _ = strings.Cut(said, " ")
		return word, rest, nil
	}
	d.noise += len(raw)
	if line != "" {
		d.lastNoise = line[:min(len(line), sys.MaxStderrLine)]
	}
	if errors.Is(err, bufio.ErrBufferFull) {
		err = nil
	}
	return "", "", err
}

// next returns the script's next line, and skips all others.
func (d *dialogue) next() (word, rest string, err error) {
	for d.noise < maxLoginNoise {
		word, rest, err = d.nextLine()
		switch {
		case word != "":
			return word, rest, nil
		case err == nil:
		case errors.Is(err, os.ErrClosed):
			return "", "", err
		case d.begun:
			return "", "", errors.New(d.reason(""))
		default:
			return "", "", d.whyNotBegun()
		}
	}
	return "", "", fmt.Errorf("the login printed more than %d bytes before it ran Muster's command", maxLoginNoise)
}

// whyNotBegun explains a login whose stdout has ended before the script's first line.
func (d *dialogue) whyNotBegun() error {
	ended := d.awaitEnd()
	if ended && d.status == nil && d.lastNoise == "" {
		return fmt.Errorf("%s %w", d.program, errNoStdin)
	}
	return loginRefusal(d.reason(d.lastNoise)) // nologin explains itself on stdout
}

// judge tells the script whether the copy that it has received is intact.
func (d *dialogue) judge(received string, self *launch.Build) error {
	sent, err := self.Sum()
	if err != nil {
		return err
	}
	verdict := "damaged\n"
	if received == sent {
		verdict = "intact\n"
	}
	_, err = io.WriteString(d, verdict)
	return err
}

func (d *dialogue) open() (*link.Link, error) {
	l, err := link.Open(d)
	if errors.Is(err, io.EOF) {
		err = errors.New(d.reason(""))
	}
	return l, err
}

type progressWriter struct {
	io.Writer
	progress func()
}

func (w progressWriter) Write(data []byte) (int, error) {
	defer w.progress()
	return w.Writer.Write(data)
}

func scriptVariables(mark string, self *launch.Build, cluster spec.Cluster) ([][2]string, error) {
	id, sum, name, err := self.Identity()
	if err != nil {
		return nil, err
	}
	path := self.Path
	if cluster.Hybrid || filepath.Base(path) == name { // a shipped copy is looked for only in folders that are private
		path = ""
	}
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	flag := map[bool]string{true: "yes"}
	return [][2]string{
		{"mark", mark}, {"flag", launch.AgentFlag}, {"framed", FramedArgument},
		{"greeting", link.GreetingStart}, {"wanted", "Linux " + machine},
		{"id", id}, {"sum", sum}, {"name", name}, {"size", strconv.FormatInt(self.Size, 10)},
		{"path", path}, {"owner", strconv.FormatUint(uint64(self.Owner), 10)},
		{"hybrid", flag[cluster.Hybrid]}, {"no_ship", flag[cluster.NoShip]},
	}, nil
}

// gpuVariables returns what the script's keep_to_gpus needs.
func gpuVariables(granted spec.GrantedGPUs, host spec.Host) [][2]string {
	var given string
	if len(granted.ByHost) > 0 {
		given = "CUDA_VISIBLE_DEVICES=" + granted.ByHost[spec.ShortName(host.Name)]
	}
	return [][2]string{{"gpus_file", granted.File}, {"gpus_given", given}, {"gpus_inherited", strings.Join(granted.Inherited, "\n")}}
}
