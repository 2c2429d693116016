package wire

import "bytes"

// PMI-1 has no escapes, yet clients send values, service names and abort messages with spaces in them. Such a field
// runs to the end of its line, or up to another field that its command needs and has not had yet.

var (
	besidePutValue = []string{"kvsname", "key"}
	besideResult   = []string{"rc"}
	besideMessage  = []string{"exitcode"}
	besideService  = []string{"port"}
	besidePort     = []string{"service"}
)

// freeText reports whether the field key of cmd may hold spaces, and names the fields that can end it.
func freeText(cmd, key []byte) (isText bool, others []string) {
	switch string(key) {
	case "value":
		if string(cmd) == "put" {
			return true, besidePutValue
		}
		return string(cmd) == "get_result", besideResult
	case "val":
		return string(cmd) == "getbyidx_results", besideResult
	case "message":
		return string(cmd) == "abort", besideMessage
	case "service":
		if string(cmd) == "publish_name" {
			return true, besideService
		}
		return string(cmd) == "lookup_name" || string(cmd) == "unpublish_name", nil
	case "port":
		if string(cmd) == "publish_name" {
			return true, besidePort
		}
		return string(cmd) == "lookup_result", besideResult
	}
	return false, nil
}

// textEnd returns the length of the free text at the start of rest.
func (m *Message) textEnd(rest []byte, others []string) int {
	if len(m.Fields) > 16 { // no real message gets here, and a line of repeats would take quadratic time
		return wordEnd(rest)
	}
	end := len(rest)
	for _, other := range others {
		if _, had := m.Get(other); had {
			continue
		}
		if other == "rc" { // older Hydras put more words between a result's text and its rc
			return wordEnd(rest)
		}
		if at := bytes.Index(rest[:end], []byte(" "+other+"=")); at >= 0 {
			end = at
		}
	}
	return end
}
