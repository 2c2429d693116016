# Reads a command line of mpiexec or pmiserv for completion, in the language that bash and zsh share.
# `make install` joins this, the two tables and one shell's own part into a single file.

# _muster_command NAME OPERANDS HELP is a row of a table. The options that follow are this command's.
_muster_command() {
	owner=$1
	[[ $1 != "$subcommand" ]] || operands=$2
	[[ -z $1 ]] || subcommands+=("$1:$3")
}

# _muster_option NAME VALUES HELP is a row of a table. VALUES are named as in the help, or listed as in =job=rank.
# An option without help is understood, and not offered.
_muster_option() {
	[[ $owner == "$subcommand" ]] || return 0
	takes[$1]=$2
	[[ -z $3 ]] || offered+=("$1:$3")
}

# After `module load`, mpiexec may be another MPI's. Ours is a link to the muster beside it.
_muster_is_ours() {
	case ${1##*/} in
	mpiexec | mpirun) [[ $1 -ef ${1%/*}/muster ]] ;;
	esac
}

# _muster_read COMMAND WORD... takes the words up to the cursor, and sets these variables of its caller:
#   wanted       what the last word is: OPTION, COMMAND, PROGRAM, or the values that an option lacks, as its table has them
#   lead         the start of that word that is not to be completed
#   skipped      for PROGRAM, how many words come before the program's name
#   offered      NAME:HELP for each option
#   subcommands  the same for each command
_muster_read() {
	typeset tool=mpiexec subcommand='' owner='' operands=PROGRAM... ended='' word
	typeset -i all=$#
	typeset -A takes
	[[ ${1##*/} != pmiserv ]] || tool=pmiserv
	shift
	if [[ $tool == pmiserv && $# -gt 1 && $1 != -* ]]; then
		subcommand=$1 operands=''
		shift
	fi
	"_muster_$tool"
	[[ $tool$all != pmiserv2 ]] || operands='[COMMAND]'

	for word; do
		shift
		if [[ $wanted == '['* && $word == -* ]]; then # the value may be left out
			wanted=''
		fi
		if [[ $wanted == PROGRAM ]]; then
			[[ $tool != mpiexec || $word != : || $# == 0 ]] || wanted='' ended=''
		elif [[ -n $wanted ]]; then
			(($# == 0)) || _muster_take_value "$word"
		elif [[ $word == -* && -z $ended ]]; then
			_muster_take_option "$word" $#
		elif [[ $operands == PROGRAM... ]]; then
			wanted=PROGRAM skipped=$((all - $# - 1))
		elif [[ $operands == '[COMMAND]' && $# == 0 ]]; then
			wanted=COMMAND
		fi
	done
}

# _muster_take_option WORD WORDS_LEFT
_muster_take_option() {
	typeset name=${1%%=*}
	name=-${name#"${name%%[!-]*}"}
	typeset -l lower=$name
	if [[ $2 == 0 && $1 != *=* ]]; then
		wanted=OPTION
		[[ $1 != --* ]] || lead=-
	elif [[ $1 == -- ]]; then
		ended=yes
	else
		wanted=${takes[$name]-${takes[$lower]-}}
		if [[ $2 == 0 ]]; then
			lead=${1%%=*}=
		elif [[ $1 == *=* ]]; then
			_muster_take_value "${1#*=}"
		fi
	fi
}

_muster_take_value() {
	if [[ $wanted != *' '* || ($wanted == 'NAME VALUE' && $1 == *=*) ]]; then
		wanted=''
	else
		wanted=${wanted#* }
	fi
}

# _muster_classify WORD sets `kind` to what a shell can list for the value in `wanted`, and extends `lead` in a list.
_muster_classify() {
	case $wanted in
	OPTION | COMMAND | PROGRAM) kind=$wanted ;;
	FILE | PATTERN) kind=files ;;
	DIR | DIR:DIR) kind=folders ;;
	PATH) kind=programs ;;
	HOST*) kind=hosts ;;
	'NAME VALUE' | 'NAME[=VALUE]' | A,B) kind=variables ;;
	'='*) kind=choices ;;
	esac
	case $wanted:$1 in
	*,*:*,*) lead=${1%,*}, ;;
	DIR:DIR:*:*) lead=${1%:*}: ;;
	esac
}
