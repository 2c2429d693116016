package pmi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/wire"
)

// A reply is a message from the server. Unlike a [wire.Message], it owns its text.
type reply struct {
	cmd    string
	fields []field
}

type field struct {
	key, value string
}

func copyReply(m *wire.Message) reply {
	r := reply{cmd: string(m.Cmd), fields: make([]field, len(m.Fields))}
	for i, f := range m.Fields {
		r.fields[i] = field{string(f.Key), string(f.Value)}
	}
	return r
}

func (r reply) text(key string) (string, error) {
	i := slices.IndexFunc(r.fields, func(f field) bool { return f.key == key })
	if i < 0 {
		return "", fmt.Errorf("the server's reply %s lacks %s", r.cmd, key)
	}
	return r.fields[i].value, nil
}

func (r reply) number(key string) (int, error) {
	text, err := r.text(key)
	if err != nil {
		return 0, err
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("the server's reply %s has %s=%.40q, which is no number", r.cmd, key, text)
	}
	return n, nil
}

// refusal returns the failure that r reports, if any. Older servers leave rc out of a success.
func (r reply) refusal() error {
	if rc, err := r.text("rc"); err == nil && rc != "0" {
		msg, _ := r.text("msg")
		reason, _ := r.text("reason")
		return refusal(cmp.Or(msg, reason))
	}
	return nil
}
