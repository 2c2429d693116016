# The part for zsh.

_muster() {
	local wanted lead skipped kind expl
	local -a offered subcommands
	if ! _muster_is_ours "${${(Q)words[1]/#\~/$HOME}:c}"; then
		_default
		return
	fi
	_muster_read "${(@)words[1,CURRENT-1]}" "$PREFIX"
	_muster_classify "$PREFIX"

	compset -p ${#lead}
	case $kind in
	PROGRAM)
		shift $skipped words
		((CURRENT -= skipped))
		_normal
		;;
	OPTION) _describe -t options option offered ;;
	COMMAND) _describe -t commands command subcommands ;;
	choices) _wanted values expl value compadd -- ${(s:=:)wanted} ;;
	variables) _parameters -g '*export*' ;;
	programs) _command_names -e ;;
	hosts) _hosts ;;
	files) _files ;;
	folders) _files -/ ;;
	*) _message "${${wanted%% *}:-no completion}" ;;
	esac
}

_muster "$@"
