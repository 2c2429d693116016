package main

import "strings"

// A command is a row of the table that drives the parsing, the help and the reference.
type command struct {
	name    string // name is "" for the command that serves a single job.
	needs   string // needs has the options that must be given, as the synopsis shows them.
	words   string // words names the arguments. One in brackets may be left out, and one with dots takes all the rest.
	options string // options has the names of its options, separated by spaces.
	summary string // summary is a phrase.
	detail  string // detail is whole sentences.
	run     func(*input) error
}

func commands() []command {
	const (
		client = "server secret-file timeout host-timeout"
		limits = "max-connections max-jobs max-bytes"
	)
	return []command{
		{needs: "-n N", options: "n listen plaintext timeout host-timeout max-connections max-bytes", run: serveOneJob,
			summary: "serve one job, and print the variables of each rank",
			detail:  "Put each line in front of one command. The exit status is the job's verdict. It cannot stop the ranks."},
		{name: "serve", options: "listen secret-file allow-launch host-timeout " + limits, run: serve,
			summary: "serve many jobs, scripts and published names",
			detail: "It prints MUSTER_SERVER=HOST:PORT once it listens, and keeps its state in memory. " +
				"Without a secret it listens only on loopback, and serves only its own user."},
		{name: "join", needs: "-job NAME -n N", words: "PROGRAM...", options: "job n rank ppn serve wait-for-job start-timeout pmix no-pmix linger " + client + " " + limits, run: join,
			summary: "run a program as a rank of a job on a server",
			detail: "It forwards signals, stops the program if the job fails, and exits with its status. " +
				"The limits are for -serve."},
		{name: "put", words: "SPACE KEY VALUE", options: client, run: put,
			summary: "write a key", detail: "A space exists for as long as it has a key."},
		{name: "get", words: "SPACE KEY", options: "wait " + client, run: get,
			summary: "print a key's value", detail: "The exit status is 1 if the key is missing."},
		{name: "list", words: "[SPACE]", options: client, run: list,
			summary: "print the spaces, or the pairs of one",
			detail:  "A pair is one line: the key, a tab and the value, with control characters spelled out."},
		{name: "delete", words: "SPACE [KEY]", options: client, run: remove,
			summary: "remove a key, or a whole space", detail: "It is no error if there is none."},
		{name: "barrier", words: "NAME COUNT", options: client, run: barrier,
			summary: "wait until COUNT clients wait under this name",
			detail:  "The name can be used again at once. A client that leaves no longer counts."},
		{name: "status", options: "json " + client, run: status,
			summary: "print the jobs, ranks and spaces, and who waits for whom"},
		{name: "secret", run: printSecret, summary: "print a new random secret"},
		{name: "help", words: "[COMMAND]", run: printHelp, summary: "print the commands, or the options of one"},
		{name: "version", run: printVersion, summary: "print the version"},
	}
}

// findCommand returns the command that the arguments name, and the rest of them.
func findCommand(args []string) (command, []string, error) {
	if len(args) == 0 {
		return command{}, nil, usage("give -n N or a command; `pmiserv help` lists them")
	}
	name := args[0]
	if bare := strings.TrimLeft(name, "-"); bare == "version" {
		name = bare
	} else if bare != name {
		return commands()[0], args, nil
	}
	for _, c := range commands()[1:] {
		if c.name == name {
			return c, args[1:], nil
		}
	}
	return command{}, nil, usage("unknown command %q; `pmiserv help` lists them", name)
}
