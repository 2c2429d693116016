package wire_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/wire"
)

func TestFrames(t *testing.T) {
	for input, want := range map[string]string{
		"    23cmd=fullinit;pmirank=0;":       `true "fullinit" [{"pmirank" "0"}]`,
		"14    cmd=job-getid;":                `true "job-getid" []`,
		"29    cmd=p;k=a;;b c=d;;;stray;e=;x": `true "p" [{"k" "a;b c=d;"} {"e" ""}]`,
		"     0":                              `true "" []`,
		"cmd=init pmi_version=2\n":            `false "init" [{"pmi_version" "2"}]`,
		"1 2 3 cmd=x\n":                       `false "x" []`,
		"      cmd=x\n":                       `false "x" []`,
		"12\n":                                `false "" []`,
	} {
		m, length, err := (&wire.Decoder{Frames: true}).Decode([]byte(input))
		if m == nil || length != len(input) {
			t.Errorf("%q: %d bytes used, %v", input, length, err)
		} else if got := fmt.Sprintf("%v %q %q", m.Framed, m.Cmd, m.Fields); got != want {
			t.Errorf("%q: got %s, want %s", input, got, want)
		}
	}
}

func TestAnyValuesSurviveAFrameThatComesInPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOf(rapid.StringMatching("[;= \n\x00a]{0,5}")).Draw(t, "values")
		builder := wire.Frame([]byte("earlier"), "c")
		for _, value := range values {
			builder = builder.Text("k", value)
		}
		data, decoder := builder.End()[len("earlier"):], wire.Decoder{Frames: true}
		for end := range len(data) {
			if m, _, err := decoder.Decode(data[:end]); m != nil || err != nil {
				t.Fatalf("%q gave %v, %v", data[:end], m, err)
			}
		}
		m, length, _ := decoder.Decode(append(data, "    14"...))
		if length != len(data) || len(m.Fields) != len(values) {
			t.Fatalf("%q gave %q", data, m.Fields)
		}
		for i, field := range m.Fields {
			if string(field.Value) != values[i] {
				t.Fatalf("%q gave %q", data, m.Fields)
			}
		}
	})
}
