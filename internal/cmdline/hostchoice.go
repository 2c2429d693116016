package cmdline

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/internal/hostlist"
	"github.com/muster/muster/internal/spec"
)

// A hostChoice is the list and the file that options have named, for the job or for one program.
//
// A later option replaces an earlier one. But within one source, Open MPI's -H and -host add up, and choose among a file's hosts.
type hostChoice struct {
	list   []spec.Host
	listBy *setting
	file   *setting // names it in its last value

	bare map[string]bool // the hosts that the file names once, and with no slots
}

func (c *hostChoice) isMade() bool { return c.listBy != nil || c.file != nil }

func (c *hostChoice) isTyped() bool {
	return (c.listBy != nil && c.listBy.isTyped()) || (c.file != nil && c.file.isTyped())
}

func (c *hostChoice) isByOpenMPIsWord() bool { return c.listBy != nil && isOpenMPIsWord(*c.listBy) }

func isOpenMPIsWord(s setting) bool { return s.name() == "H" || s.name() == "host" }

func (c *hostChoice) addList(by setting) error {
	text := by.lastValue()
	if by.name() == "machine" { // To Intel's launcher that is a file.
		if file, err := os.Stat(text); err == nil && file.Mode().IsRegular() {
			c.addFile(by)
			return nil
		}
	}
	if strings.HasPrefix(text, "+") || strings.Contains(text, ",+") {
		return errors.New("a host cannot be given by its place in another list; give its name")
	}
	list, err := hostlist.Parse(text)
	adds := isOpenMPIsWord(by)
	if !adds || !c.isByOpenMPIsWord() || !c.listBy.sharesSourceWith(by) {
		c.list = nil
	}
	if c.file != nil && (!adds || !c.file.sharesSourceWith(by)) {
		c.file = nil
	}
	c.list, c.listBy = append(c.list, list...), &by
	return err
}

func (c *hostChoice) addFile(by setting) {
	if !c.isByOpenMPIsWord() || !c.listBy.sharesSourceWith(by) {
		c.list, c.listBy = nil, nil
	}
	c.file = &by
}

// hosts reads the file, if one is named. It takes all of the file but its name.
func (c *hostChoice) hosts(file hostlist.File) ([]spec.Host, error) {
	if c.file == nil {
		return c.list, nil
	}
	file.Name = c.file.lastValue()
	switch file.Name {
	case "HYDRA_USE_LOCALHOST":
		return c.list, nil
	case "":
		return nil, fmt.Errorf("%s: %w", c.file, errEmpty)
	}
	filed, bare, err := file.ReadWithBare()
	if err != nil && c.file.fromVariable {
		name, _, _ := strings.Cut(c.file.spelling, "=")
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if err != nil || c.list == nil {
		c.bare = bare
		return filed, err
	}
	return withSettingsOf(filed, c.list), nil
}

// withSettingsOf gives the hosts of a list the login names, addresses and bindings that a file has for them.
func withSettingsOf(filed, list []spec.Host) []spec.Host {
	byName := map[string]spec.Host{}
	for _, host := range slices.Backward(filed) {
		byName[strings.ToLower(host.Name)] = host
	}
	for i, host := range list {
		if known, isFiled := byName[strings.ToLower(host.Name)]; isFiled && host.User == "" {
			known.Slots = host.Slots
			list[i] = known
		}
	}
	return list
}
