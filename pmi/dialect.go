package pmi

import (
	"errors"
	"fmt"
	"strings"
)

// A dialect is what a server can be trusted with.
//
// Only Muster is known to keep text as it is. Hydra ends a value at a space, drops backslashes, and cuts what is long;
// and it ends the job on an empty value, on a command that it lacks, and on the name of a space that is not the caller's.
type dialect struct {
	muster                    bool
	maxKey, maxValue          int // in bytes
	maxSpawn, maxSpawnEntries int // of a whole request, in bytes and in lines
}

var musterDialect = dialect{muster: true, maxKey: 1 << 10, maxValue: 64 << 10, maxSpawn: 4 << 20, maxSpawnEntries: 4 << 20}

// foreignDialect reads the reply to get_maxes, whose limits count a closing NUL.
func foreignDialect(maxes reply) (dialect, error) {
	keyMax, keyErr := maxes.number("keylen_max")
	valueMax, valueErr := maxes.number("vallen_max")
	if err := errors.Join(keyErr, valueErr); err != nil {
		return dialect{}, err
	}
	if keyMax < 2 || valueMax < 2*shareHeaderRoom {
		return dialect{}, fmt.Errorf("the server's limits, keylen_max=%d and vallen_max=%d, are too small to use", keyMax, valueMax)
	}
	return dialect{
		maxKey:          min(keyMax-1, musterDialect.maxKey),
		maxValue:        min(valueMax-1, musterDialect.maxValue),
		maxSpawn:        60 << 10, // Hydra's buffer has 64 KiB.
		maxSpawnEntries: 900,      // Hydra's tables have 1,000 entries.
	}, nil
}

// requireSpaces returns an error unless the server has Muster's named spaces.
func (d dialect) requireSpaces() error {
	if !d.muster {
		return fmt.Errorf("%w: only Muster is known to serve this, and Hydra would end the job", errors.ErrUnsupported)
	}
	return nil
}

func (d dialect) checkKey(key string) error {
	if d.muster {
		return checkWord("key", key, d.maxKey, " ")
	}
	return checkWord("key", key, d.maxKey, ` =\`)
}

// checkPair checks a pair that the caller wants to store.
func (d dialect) checkPair(key, value string) error {
	for _, prefix := range []string{"PMI_", gatherPrefix} {
		if strings.HasPrefix(key, prefix) {
			return fmt.Errorf("keys that start with %s are reserved", prefix)
		}
	}
	if err := d.checkKey(key); err != nil {
		return err
	}
	return d.checkValue("value", value)
}

func (d dialect) checkValue(what, value string) error {
	if d.muster {
		return checkText(what, value, d.maxValue, "")
	}
	return checkWord(what, value, d.maxValue, ` \`)
}

func (d dialect) checkService(service string) error {
	if !d.muster {
		return d.checkValue("service", service)
	}
	if strings.Contains(service, " port=") {
		return errors.New(`the service holds " port=", which would end it`)
	}
	return checkWord("service", service, d.maxKey, "")
}

// checkSpawnText checks the value of a line in a spawn block, where spaces are safe with any server.
func (d dialect) checkSpawnText(what, text string) error {
	if d.muster {
		return checkText(what, text, 128<<10-64, "") // a line's limit, less room for its key
	}
	// Hydra looks for these anywhere in a block.
	if strings.HasSuffix(text, "endcmd") || strings.Contains(text, "totspawns=") || strings.Contains(text, "spawnssofar=") {
		return fmt.Errorf("the %s holds a word of the spawn request itself", what)
	}
	return checkWord(what, text, d.maxSpawn, `\`)
}

// freeText returns the value that ends a reply. Some Hydras send one more word after it.
func (d dialect) freeText(r reply, key string) (string, error) {
	text, err := r.text(key)
	if !d.muster {
		text = strings.TrimSuffix(text, " found=TRUE")
	}
	return text, err
}

// checkWord does what checkText does, and also refuses an empty text.
func checkWord(what, text string, limit int, barred string) error {
	if text == "" {
		return fmt.Errorf("the %s is empty, which this server does not take", what)
	}
	return checkText(what, text, limit, barred)
}

// checkText refuses a text that is longer than limit, or that holds a line feed, a NUL or a byte of barred.
func checkText(what, text string, limit int, barred string) error {
	if len(text) > limit {
		return fmt.Errorf("the %s has %d bytes, and this server's limit is %d", what, len(text), limit)
	}
	if i := strings.IndexAny(text, "\n\x00"+barred); i >= 0 {
		return fmt.Errorf("the %s holds %q, which would not pass through this server unchanged", what, text[i])
	}
	return nil
}
