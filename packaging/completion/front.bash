# The part for bash. It needs the package bash-completion, which loads it.

_muster() {
	local cur prev words cword wanted='' lead='' skipped kind='' offered=() subcommands=()
	_init_completion -n =: || return
	if ! _muster_is_ours "$(type -P -- "${words[0]/#\~/$HOME}")"; then
		compopt -o default
		return
	fi
	_muster_read "${words[@]:0:cword}" "$cur"
	_muster_classify "$cur"

	# Readline replaces only what follows the last = or colon.
	local kept=${lead##*[=:]}
	cur=${cur#"$lead"}
	case $kind in
	PROGRAM) _muster_program ;;
	OPTION) mapfile -t COMPREPLY < <(compgen -P "$kept" -W "${offered[*]%%:*}" -- "$cur") ;;
	COMMAND) mapfile -t COMPREPLY < <(compgen -W "${subcommands[*]%%:*}" -- "$cur") ;;
	choices) mapfile -t COMPREPLY < <(compgen -W "${wanted//=/ }" -- "$cur") ;;
	variables) mapfile -t COMPREPLY < <(compgen -P "$kept" -e -- "$cur") ;;
	programs) compopt -o filenames && mapfile -t COMPREPLY < <(compgen -c -- "$cur") ;;
	hosts) _known_hosts_real -a -p "$kept" -- "$cur" ;;
	files) _filedir ;;
	folders) _filedir -d ;;
	esac
}

# Hands the rest of the line to the program's own completion. That counts in COMP_WORDS, which are split at = and colons too.
_muster_program() {
	local IFS='' offset=0 before
	before=${words[*]:0:skipped}
	while [[ -n $before && $offset -lt $COMP_CWORD ]]; do
		before=${before#"${COMP_WORDS[offset++]}"}
	done
	unset IFS
	_command_offset "$offset"
}

complete -F _muster muster mpiexec mpirun mpiexec.muster mpirun.muster pmiserv
