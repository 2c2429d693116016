package hostlist

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/internal/spec"
)

func show(hosts []spec.Host, err error) string {
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, host := range hosts {
		word := strings.TrimPrefix(host.User+"@"+host.Name, "@")
		if host.Slots != 1 {
			word += fmt.Sprint("*", host.Slots)
		}
		if host.Address != "" {
			word += "/" + host.Address
		}
		if host.Server != "" {
			word += fmt.Sprint(host.Placement.CPULists[0])
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestLists(t *testing.T) {
	for text, want := range map[string]string{
		"a:2, b ,b,a":                      "a*2 b*2 a",
		"ann@corp.org@a:2":                 "ann@corp.org@a*2",
		"::1,[FD00:0::1]:3,[fe80::1%eth0]": "::1 fd00::1*3 fe80::1%eth0",
		"a:7000:3,[::1]:1:0":               "a:7000/a[3] [::1]:1/::1[0]",
		"x[1-2]-ib:4":                      "x1-ib*4 x2-ib*4",

		// As scontrol show hostnames of Slurm 22.05 has them.
		"n[08-10,3],r[1-2]c[1-2]": "n08 n09 n10 n3 r1c1 r1c2 r2c1 r2c2",
		"a[1-2]b[1-2]c[1-2]":      "a1b1c1 a1b1c2 a2b1c1 a2b1c2 a1b2c1 a1b2c2 a2b2c1 a2b2c2",
		"n[8-010],m[099-100]":     "n8 n9 n10 m099 m100",
		"[1-2]":                   "1 2",
	} {
		if got := show(Parse(text)); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestBadLists(t *testing.T) {
	for text, want := range map[string]string{
		"a,":               "name is empty",
		"a:0":              `slots, "0", is not`,
		"a:":               `slots, "", is not`,
		"a:70000:1":        "the port",
		"a:1:2:3":          "the core",
		"u@a:1:2":          "takes no login name",
		"-oProxyCommand=x": "could pass for an option",
		"-l@a":             "not a login name",
		"a;b":              "not a host's name",
		"a\x1b[1]":         `"a\x1b1" is not`,
		"a]":               "not a host's name",
		"a[1":              "has a [ without a ]",
		"a[3-1]":           "ascending range",
		"[::g]:2":          "not an IPv6 address",
		"[fe80::1%$x]":     "not an IPv6 address",
		"n[1-999999999]":   "limit of 65536",
		"a[1-300]b[1-300]": "limit of 65536",
		"a[0-65535],b":     "limit of 65536",

		strings.Repeat("[1]", 999):         "limit of 255 bytes",
		strings.Repeat("a[1-65536],", 999): "limit of 1048576",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q\n got %v\nwant %s", text, err, want)
		}
	}
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"a, b,\tc slots=2\nd": "a*2 b*2 c*2 d",
		"\ufeff# ours\r\n\r\na slots=2 max_slots=4  # big\r\n\tb\tslots = 3": "a*2 b*3",

		"\xff\xfea\x00:\x002\x00\r\x00\n\x00":   "a*2",
		"a\ra\rb\ra":                            "a*2 b a",
		"n[1-2] max-slots=4":                    "n1*4 n2*4",
		"a:4 user=u ifhn=10.0.0.1 binding=core": "u@a*4/10.0.0.1",
		"# none":                                "",

		"a\r\n\r\nb:x":     `f:3: the number of slots, "x", is not a whole number from 1 to 1048576`,
		"a 2":              `f:1: "2" is not slots=N, max_slots=N, user=NAME, binding=PART or ifhn=ADDRESS`,
		"a:2 slots=3":      "f:1: the number of slots is given as both 2 and 3",
		"u@a user=v":       "f:1: the login name is given as both u and v",
		"a ifhn=-x":        `f:1: "-x" is not a host's name: it could pass for an option`,
		"a user=$(id)":     `f:1: "$(id)" is not a login name`,
		"a:7000:0 slots=2": "f:1: nothing may follow ADDRESS:PORT:CORE",
		"a\x00\n\x00":      "f:1: a NUL byte; this is not text in UTF-8, or in UTF-16 with a byte-order mark",
	} {
		write(t, "f", text)
		if got := show(File{Name: "f"}.Read()); got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}
