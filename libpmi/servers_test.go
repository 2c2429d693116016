package libpmi_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// In what the puppet prints, 0 is success, -1 is PMI_FAIL, 1 is PMI_ERR_INIT, 2 is PMI_ERR_NOMEM,
// 3 is PMI_ERR_INVALID_ARG, 8 is PMI_ERR_INVALID_LENGTH and 14 is PMI2_ERR_OTHER.

func TestAServerThatDiesAtAnyByte(t *testing.T) {
	for _, whole := range []script{
		{steps: asForeign(say(getLine, "cmd=get_result rc=0 value=v")), calls: "init get:k", want: "-1"},
		{steps: asForeignInPMI2(sayInFrames(getFrame, "cmd=kvs-get-response;rc=0;value=v;")), calls: "init2 get2:k", want: "14"},
	} {
		for i, last := range whole.steps {
			cuts, want := []int{0, 3, len(last.reply) - 1}, whole.want+" 1"
			if i == len(whole.steps)-1 {
				want = "0 " + whole.want
				cuts = nil
				for cut := range len(last.reply) {
					cuts = append(cuts, cut)
				}
			}
			for _, cut := range cuts {
				steps := slices.Concat(whole.steps[:i], []step{{request: last.request, reply: last.reply[:cut]}})
				script{steps: steps, calls: whole.calls, want: want}.check(t)
			}
		}
	}
}

func TestWritingToADeadServerRaisesNoSignal(t *testing.T) {
	steps := asMuster()
	steps[1].deaf = true
	script{steps: steps, calls: "init put:k commit put:k get:k barrier finalize finalize", want: "0 0 -1 -1 -1 -1 -1 1"}.check(t)
}

func TestNonsenseEndsTheConnection(t *testing.T) {
	// A client that read on would take this for the answer to its next get.
	const line, framed = "cmd=get_result rc=0 value=v\n", "cmd=kvs-get-response;rc=0;value=v;"
	for name, reply := range map[string]string{
		"another protocol": "HTTP/1.1 400 Bad Request\r\n",
		"an empty line":    "\n",
		"no command":       "cmd=\n",
		"another reply":    "cmd=put_result rc=0\n",
		"a NUL":            "cmd=get_result rc=0 value=a\x00b\n",
		"endless fields":   "cmd=get_result" + strings.Repeat(" a=b", 1000) + "\n",
		"an endless line":  "cmd=get_result rc=0 value=" + strings.Repeat("v", 2<<20),
		"a frame":          frame(framed),
	} {
		t.Run(name, script{
			steps: asForeign(step{request: getLine + "\n", reply: reply + line}),
			calls: "init get:k get:k", want: "0 -1 -1",
		}.check)
	}
	for name, reply := range map[string]string{
		"a negative length": "    -5",
		"a broken length":   "1 2   ",
		"an empty frame":    "     0",
		"no last semicolon": frame("cmd=kvs-get-response;rc=0;value=v"),
		"a doubled one":     frame("cmd=kvs-get-response;rc=0;value=v;;"),
		"a bare word":       frame("cmd=kvs-get-response;rc=0;value;"),
		"no cmd":            frame("rc=0;value=v;"),
		"a strange tag":     frame("cmd=kvs-get-response;thrid=9;rc=0;value=v;"),
		"a line":            line,
	} {
		t.Run(name, script{
			steps: asForeignInPMI2(step{request: frame(getFrame), reply: reply + frame(framed)}),
			calls: "init2 get2:k get2:k", want: "0 14 14",
		}.check)
	}
}

func TestAFaultyAnswerFailsOnlyItsCall(t *testing.T) {
	script{
		steps: asForeign(
			say(getLine, "cmd=get_result rc=0"),
			say(getLine, "cmd=error rc=-1 msg=unknown_command"),
			say(getLine, "cmd=get_result rc=0 value="+strings.Repeat("v", 1024)),
			say("cmd=get_appnum", "cmd=appnum appnum=99999999999"),
			say("cmd=lookup_name service=k", "cmd=lookup_result rc=0 port="+strings.Repeat("p", 1024)),
			say(getLine, "cmd=get_result rc=0 value=v"),
		),
		calls: "init get:k get:k get:k appnum lookup:k get:k", want: "0 -1 -1 8 -1 8 v",
	}.check(t)
}

func TestAGreetingThatMakesNoSense(t *testing.T) {
	changed := func(steps []step, last int, reply string) []step {
		return append(steps[:last], step{request: steps[last].request, reply: reply})
	}
	for name, steps := range map[string][]step{
		"refused":         changed(asForeign(), 0, "cmd=response_to_init rc=-1\n"),
		"another version": changed(asForeign(), 0, "cmd=response_to_init rc=0 pmi_version=3\n"),
		"negative limits": changed(asForeign(), 1, "cmd=maxes keylen_max=-1 vallen_max=1024\n"),
		"a long name":     changed(asForeign(), 2, "cmd=my_kvsname kvsname="+strings.Repeat("s", 256)+"\n"),
	} {
		t.Run(name, script{steps: steps, calls: "init get:k", want: "-1 1"}.check)
	}
	steps := asForeignInPMI2()
	steps[1].reply = frame("cmd=fullinit-response;rc=0;rank=4;size=4;")
	t.Run("no such rank", script{steps: steps, calls: "init2 get2:k", want: "14 1"}.check)
}

func TestAnEnvironmentThatMakesNoSense(t *testing.T) {
	for variables, reason := range map[string]string{
		"PMI_FD=x":                      "PMI_FD should be a number",
		"PMI_SIZE=":                     "PMI_SIZE should be a number",
		"PMI_FD=1":                      "PMI_FD is not an open socket; did a wrapper close it?",
		"PMI_FD=999":                    "PMI_FD is not an open socket; did a wrapper close it?",
		"PMI_FD= PMI_PORT=x":            "PMI_ID should be a number",
		"PMI_FD= PMI_PORT=x PMI_ID=1":   "cannot connect to PMI_PORT, x",
		"PMI_FD= PMI_PORT=[:x PMI_ID=1": "cannot connect to PMI_PORT, [:x",
	} {
		script{env: strings.Fields(variables), calls: "init", want: "-1"}.check(t)
		script{env: strings.Fields(variables + " PMI_DEBUG=1"), calls: "init", want: "libpmi: " + reason + "\n-1"}.check(t)
	}
}

func TestTheWaysOfOtherServers(t *testing.T) {
	t.Run("lines", script{
		steps: asForeign(
			say(getLine, "cmd=get_result rc=0 value=v found=TRUE"),
			step{request: getLine + "\n", reply: "cmd=get_result  stray rc=0 msg=success value=a=b c\n", trickle: true},
			say("cmd=lookup_name service=k", "cmd=lookup_result port=p info=ok rc=0 msg=success"),
			say("cmd=lookup_name service=k", "cmd=lookup_result info=fail port=none"),
		),
		calls: "init get:k get:k lookup:k lookup:k self", want: "0 v a=b c p -1 -1",
	}.check)
	t.Run("frames", script{
		steps: asForeignInPMI2(
			step{request: frame(getFrame), reply: "38    cmd=kvs-get-response;value=;;a;;;rc=0;", trickle: true},
			sayInFrames("cmd=kvs-fence;", "cmd=kvs-fence-response;rc=0;"),
			sayInFrames("cmd=kvs-get;jobid=s;srcid=-1;key=-NONEXIST-KEY;", "cmd=kvs-get-response;rc=1;"),
		),
		calls: "init2 get2:k fence2", want: "0 ;a; 0",
	}.check)
	t.Run("Slurm reads only 1 KiB", script{
		steps: asForeign(say(getLine, "cmd=get_result rc=0 value=v")),
		env:   []string{"PMI_JOBID=s", "SLURM_STEP_ID=0"},
		calls: "init lookup:" + strings.Repeat("n", 1010) + " get:k", want: "0 3 v",
	}.check)
	t.Run("Intel's Hydra has no PMI-2", script{
		steps: asForeign(say("cmd=get_appnum", "cmd=appnum appnum=0"), say(getLine, "cmd=get_result rc=0 value=v"),
			say("cmd=barrier_in", "cmd=barrier_out")),
		env:   []string{"I_MPI_HYDRA_UUID=1"},
		calls: "init2 get2:k fence2", want: "0 v 0",
	}.check)
}

func TestCliquesFromTheMap(t *testing.T) {
	for mapping, ranks := range map[string]string{
		"(vector,(0,2,2))":                         "r0r1",
		"(vector,(0,2,1))":                         "r1r3",
		"(vector,(1,1,1),(0,1,1))":                 "r1r2r3",
		"(vector,0,1,1,2)":                         "r1r2",
		"(vector,[(0,2,1)]x2147483647)":            "r1r3",
		"(vector, (2147483647,2147483647,1) ,0,0)": "r1",
	} {
		script{
			steps: asForeign(say("cmd=get kvsname=s key=PMI_process_mapping", "cmd=get_result rc=0 value="+mapping)),
			calls: "init clique clique", want: "0 " + ranks + " " + ranks,
		}.check(t)
	}
}

func TestCliquesFromHostNames(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	own := fmt.Sprintf("h%x", host)
	for _, noMap := range []string{"rc=-1", "rc=0 value=", "rc=0 value=(vector,(1,1,1))", "rc=0 value=(vector,(0,0,4))"} {
		steps := asForeign(
			say("cmd=get kvsname=s key=PMI_process_mapping", "cmd=get_result "+noMap),
			say("cmd=put kvsname=s key=muster-share-0-1 value="+own, "cmd=put_result rc=0"),
			say("cmd=barrier_in", "cmd=barrier_out"),
		)
		for rank, name := range []string{own + "61", own, "h61", own} {
			steps = append(steps, say(fmt.Sprint("cmd=get kvsname=s key=muster-share-0-", rank), "cmd=get_result rc=0 value="+name))
		}
		script{steps: steps, calls: "init clique clique", want: "0 r1r3 r1r3"}.check(t)
	}
}
