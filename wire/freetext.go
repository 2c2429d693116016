package wire

import "bytes"

// PMI-1 has no escapes, yet clients send values, service names and abort messages with spaces in them. Such a field
// runs to the end of its line, or up to another field that its command needs and has not had yet.

// Each list names the fields that can end one kind of free text.
var (
	endsPutValue = []string{"kvsname", "key"}
	endsResult   = []string{"rc"}
	endsMessage  = []string{"exitcode"}
	endsService  = []string{"port"}
	endsPort     = []string{"service"}
)

// freeText reports whether the field key of cmd may hold spaces, and names the fields that can end it.
func freeText(cmd, key []byte) (isText bool, endingKeys []string) {
	switch string(key) {
	case "value":
		if string(cmd) == "put" {
			return true, endsPutValue
		}
		return string(cmd) == "get_result", endsResult
	case "val":
		return string(cmd) == "getbyidx_results", endsResult
	case "message":
		return string(cmd) == "abort", endsMessage
	case "service":
		if string(cmd) == "publish_name" {
			return true, endsService
		}
		return string(cmd) == "lookup_name" || string(cmd) == "unpublish_name", nil
	case "port":
		if string(cmd) == "publish_name" {
			return true, endsPort
		}
		return string(cmd) == "lookup_result", endsResult
	}
	return false, nil
}

// textEnd returns the length of the free text at the start of rest.
func (m *Message) textEnd(rest []byte, endingKeys []string) int {
	if len(m.Fields) > 16 { // No real message gets here, and a line of repeats would take quadratic time.
		return wordEnd(rest)
	}
	end := len(rest)
	for _, endingKey := range endingKeys {
		if _, had := m.Get(endingKey); had {
			continue
		}
		if endingKey == "rc" { // Older Hydras put more words between a result's text and its rc.
			return wordEnd(rest)
		}
		if at := bytes.Index(rest[:end], []byte(" "+endingKey+"=")); at >= 0 {
			end = at
		}
	}
	return end
}
