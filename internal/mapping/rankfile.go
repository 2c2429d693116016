package mapping

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/textfile"
)

const maxRankFileBytes = 64 << 20

// A RankLine is where a rank file puts one rank.
type RankLine struct {
	At    string // FILE:LINE
	Host  string // as it was written: a name, or +nN for a host of the job's list
	Slots []spec.Logical
}

// ReadRankFile returns the line of each rank. An error starts with the file's name, and the line if it has one. It may block.
func ReadRankFile(name string) (map[int]RankLine, error) {
	text, err := textfile.Read(name, maxRankFileBytes)
	if errors.Is(err, textfile.ErrTooLong) {
		return nil, fmt.Errorf("%s: longer than the limit of %d MiB", name, maxRankFileBytes>>20)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return parseRankFile(name, text)
}

func parseRankFile(name, text string) (map[int]RankLine, error) {
	form := regexp.MustCompile(`(?i)^rank ?(\d+) ?= ?(\S+) slots? ?= ?(.+)$`)
	lines, at, cores := map[int]RankLine{}, 0, 0
	for line := range strings.SplitSeq(textfile.WithLineFeeds(text), "\n") {
		at++
		where := fmt.Sprint(name, ":", at)
		if strings.Contains(line, "\x00") {
			return nil, fmt.Errorf("%s: %w", where, textfile.ErrNUL)
		}
		line, _, _ = strings.Cut(line, "#")
		line = strings.Join(strings.Fields(line), " ")
		if line == "" {
			continue
		}
		match := form.FindStringSubmatch(line)
		if match == nil {
			return nil, fmt.Errorf("%s: not of the form rank N=HOST slot=LIST", where)
		}
		rank, err := strconv.Atoi(match[1])
		if err != nil || rank >= spec.MaxRanks {
			return nil, fmt.Errorf("%s: more ranks than the limit of %d", where, spec.MaxRanks)
		}
		if earlier, isRepeat := lines[rank]; isRepeat {
			return nil, fmt.Errorf("%s: rank %d is placed already, at %s", where, rank, earlier.At)
		}
		slots, err := parseSlots(strings.ReplaceAll(match[3], " ", ""), &cores)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", where, err)
		}
		lines[rank] = RankLine{At: where, Host: match[2], Slots: slots}
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s: no rank is listed", name)
	}
	return lines, nil
}

// maxListedCores bounds the memory that short ranges can ask for, in a whole file.
const maxListedCores = 16 * spec.MaxRanks

// parseSlots reads cores such as 0-2,4, or those of sockets, such as 0:0-2,4;1:*. It adds their number to a count.
func parseSlots(text string, cores *int) (slots []spec.Logical, err error) {
	errForm := fmt.Errorf("slot=%.80s is not a list of cores such as 0-2,4, or of a socket's such as 1:0-2 or 1:*", text)
	for group := range strings.SplitSeq(text, ";") {
		sockets := []int{spec.AnySocket}
		for item := range strings.SplitSeq(group, ",") {
			if before, after, hasSocket := strings.Cut(item, ":"); hasSocket {
				sockets, err = spec.ParseCPUs(before)
				item = after
			}
			var numbers []int
			if err == nil && item != "*" {
				numbers, err = spec.ParseCPUs(item)
			}
			if err != nil {
				return nil, errForm
			}
			*cores += len(sockets) * max(1, len(numbers))
			if *cores > maxListedCores {
				return nil, fmt.Errorf("more cores in all than the limit of %d", maxListedCores)
			}
			for _, socket := range sockets {
				slots = append(slots, spec.Logical{Socket: socket, Numbers: numbers})
			}
		}
	}
	return slots, nil
}
