package console

import (
	"encoding/json"
	"testing"
)

func TestPrintable(t *testing.T) {
	if got, want := Printable("é it's\n\x1b[0m\xff\u202e\x7f\u009b\u2028"), `é it's\n\x1b[0m�\u202e\x7f\u009b\u2028`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPrintableJSONKeepsTheValue(t *testing.T) {
	const text = "é\\\n\x1b\x7f\u009b\u202e\U000e0001"
	line, _ := json.Marshal(text)
	got := PrintableJSON(string(line) + "\n")
	if want := `"é\\\n\u001b\u007f\u009b\u202e\udb40\udc01"` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	var back string
	if err := json.Unmarshal([]byte(got), &back); err != nil || back != text {
		t.Errorf("it reads as %q, %v", back, err)
	}
}
