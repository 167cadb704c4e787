# shellcheck shell=bash
# The two words that run.sh is written in; see docs/recipe.md.
#
# `stage` only notes its line, and `run_stages` hands the list to one Python process, so that a later stage's jobs fill
# the cores that an earlier one leaves idle. Any other command among the stages would run before them all, so a DEBUG
# trap refuses it.

farfield_options=()
farfield_commands=()  # of the user's stages: name, command line and script of each
farfield_listing=''   # 1 from the first stage line to run_stages
farfield_unnoted=''   # a stage line that the trap has seen and `stage` has not
farfield_exports=''   # the environment at the recipe's first stage
farfield_folder=$PWD  # from which $0 counts, though run.sh may change folder before or after this line
[[ -e $0 ]] || farfield_folder=${OLDPWD:-.}

# Only the Python process knows these two. Until a stage runs they hold placeholders, under which nothing can be made.
farfield_unknown=/dev/null/only-a-stage-knows-
FARFIELD_WORK_DIR=${farfield_unknown}FARFIELD_WORK_DIR@ FARFIELD_NJ=${farfield_unknown}FARFIELD_NJ@
farfield_placeholders="$FARFIELD_WORK_DIR $FARFIELD_NJ"

# Turns each placeholder into a reference to its variable, between $1 and $2.
farfield_refer() {
  sed "s|$farfield_unknown\([A-Z_]*\)@|${1:-}\${\1}${2:-}|g"
}

farfield_refuse() {
  echo "error: $farfield_place: $*" >&2
  ((BASH_SUBSHELL == 0)) || kill -USR1 $$
  exit 1
}

# Sets farfield_bare to the shell text $1 without its quoted parts and its comment.
farfield_strip() {
  local quoted="^([^\"'\\#]*)(\\\\.|'[^']*'|\"([^\"\\]|\\\\.)*\")(.*)\$"
  farfield_bare=$1
  while [[ $farfield_bare =~ $quoted ]]; do farfield_bare=${BASH_REMATCH[1]}_${BASH_REMATCH[4]}; done
  farfield_bare=${farfield_bare%%[[:space:]]#*}
}

# Prints the file $1 from line $2 on, with that line's continuations joined to it.
farfield_text_from() (
  cd "$farfield_folder" && tail -n "+$2" "$1" | sed -e '1{' -e :a -e '/^[^#]*\\$/{N;s/\\\n/ /;ba' -e '}' -e '}'
)

# Sees each command of run.sh before it runs.
farfield_check() {
  [[ ${BASH_SOURCE[1]:-} != "${BASH_SOURCE[0]}" ]] || return 0
  local words first assignment='^[[:alpha:]_][[:alnum:]_]*(\[[^]]*\])?\+?=(\([^)]*\)|\$\(\([^)]*\)\)|[^ ])* *'
  local used='\$\{?FARFIELD_(WORK_DIR|NJ)' edited='\$\{FARFIELD_(WORK_DIR|NJ)[#%/^,]'
  farfield_strip "$BASH_COMMAND"
  words=$farfield_bare
  while [[ $words =~ $assignment ]]; do words=${words#"${BASH_REMATCH[0]}"}; done
  first=${words%% *}
  if [[ $BASH_COMMAND =~ $edited || ($BASH_COMMAND =~ $used && ! $first =~ ^(|stage|export|declare|readonly|local)$) ]]; then
    farfield_place=${BASH_SOURCE[1]:-$0}:${BASH_LINENO[0]}
    farfield_refuse "FARFIELD_WORK_DIR and FARFIELD_NJ are known only inside a stage; put '$BASH_COMMAND' in its function"
  fi
  [[ $farfield_listing || $first == stage ]] || return 0
  if [[ $farfield_unnoted && ($BASH_SUBSHELL == 0 || $BASH_COMMAND == "$farfield_unnoted") ]]; then
    [[ $BASH_COMMAND != "$farfield_unnoted" ]] || return 0 # seen again as the function begins
    farfield_refuse "a stage line cannot have a pipe or '&'; put the command in a function, and name that"
  fi
  farfield_listing=1 farfield_place=${BASH_SOURCE[1]:-$0}:${BASH_LINENO[0]}
  [[ $BASH_SUBSHELL == 0 ]] || farfield_refuse_command
  case $first in
  stage)
    [[ $words != *[\<\>]* ]] ||
      farfield_refuse "a stage line cannot redirect; put the command in a function, and name that"
    [[ $words != *[*?]* ]] ||
      farfield_refuse "'*' and '?' would be matched before any stage runs; put the command in a function"
    farfield_unnoted=$BASH_COMMAND
    ;;
  run_stages) trap - DEBUG && farfield_listing=finished ;;
  '' | '[' | '[[' | '(('* | test | for | case | true | false | : | break | continue | return | local | declare | readonly) ;;
  *) farfield_is_switch "$BASH_COMMAND" || declare -F "$first" >/dev/null || farfield_refuse_command ;;
  esac
}

# As in `if $train; then`.
farfield_is_switch() {
  local pattern='^"?\$\{?([[:alpha:]_][[:alnum:]_]*)\}?"?$'
  [[ $1 =~ $pattern ]] && [[ ${!BASH_REMATCH[1]:-} == true || ${!BASH_REMATCH[1]:-} == false ]]
}

farfield_refuse_command() {
  farfield_refuse "'$BASH_COMMAND' stands among the stages, but would run before them all.
  To run it in its place, make it a stage:  stage 3.5 NAME \"title\" COMMAND...  (COMMAND may be a function)
  To run it first, move it above the first stage line. To end early, give --stop-stage."
}

# Prints a script that restores this shell's variables and functions, and makes the arguments its own.
farfield_snapshot() {
  local farfield_word farfield_quote="'\"'\"'"
  for farfield_word in $(compgen -v); do
    case $farfield_word in
    farfield_* | FARFIELD_WORK_DIR | FARFIELD_NJ | BASH* | COMP_* | DIRSTACK | EPOCH* | EUID | FUNCNAME | GROUPS) ;;
    HISTCMD | LINENO | OPTIND | PIPESTATUS | PPID | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM | UID | _) ;;
    *) declare -p "$farfield_word" ;;
    esac
  done | farfield_refer
  shopt -p dotglob extglob globstar nullglob || true
  declare -f
  printf 'set -euo pipefail; set --'
  for farfield_word in "$@"; do
    printf " '%s'" "${farfield_word//\'/$farfield_quote}"
  done | farfield_refer "'\"" "\"'"
}

# stage NUMBER NAME TITLE [COMMAND...]: one of the recipe's stages or, with COMMAND, the user's own.
stage() {
  local farfield_line
  [[ $BASH_SUBSHELL == 0 ]] || exit 1 # the trap tells why
  farfield_unnoted=''
  [[ $# -ge 3 && $1 =~ ^-?[0-9]+(\.[0-9]+)?$ && $2 =~ ^[[:alnum:]_][[:alnum:]_.-]*$ ]] ||
    farfield_refuse "expected: stage NUMBER NAME \"title\" [COMMAND...], with a NUMBER such as 3.5 and a NAME of one word"
  farfield_options+=(--define-stage "$1 $2 $3")
  if (($# == 3)); then
    farfield_line=$(export -p)
    [[ ${farfield_exports:=$farfield_line} == "$farfield_line" ]] ||
      farfield_refuse "the recipe's stages share one environment; set variables for it above the first stage line"
    return 0
  fi
  [[ $4 == "$farfield_unknown"* || $(type -t -- "$4") == function || -x $(type -P -- "$4") ]] ||
    farfield_refuse "'$4' is no program that can be run from $PWD, nor a function defined above. Is the title in quotes?"
  farfield_line=$(farfield_text_from "${BASH_SOURCE[1]}" "${BASH_LINENO[0]}")
  farfield_strip "${farfield_line%%$'\n'*}"
  [[ ! $farfield_bare =~ \|\|\ *(true|:) ]] ||
    farfield_refuse "a stage that fails stops the run; to go on, put the command and its '||' in a function"
  farfield_commands+=("$2" "$(farfield_refer <<<"${*:4}")" "$(farfield_snapshot "${@:4}")"$'\n"$@"')
}

# Makes the lines of the file $1 that follow line $2 a last stage, as this shell will not be there to run them.
farfield_note_ending() {
  local farfield_lines farfield_ending
  farfield_lines=$(farfield_text_from "$1" "$2")
  farfield_strip "${farfield_lines%%$'\n'*}"
  [[ ! ${farfield_bare#*run_stages} =~ (\;|\&\&)\ *[^\ \}] ]] ||
    farfield_refuse "give what follows run_stages a line of its own"
  farfield_ending=$(tail -n +2 <<<"$farfield_lines")
  grep -q -v -E '^[[:space:]]*(#.*|exit( 0)?;? *)?$' <<<"$farfield_ending" || return 0
  ! grep -q -E '^[[:space:]]*(stage[[:space:]]+-?[0-9]|run_stages )' <<<"$farfield_ending" ||
    farfield_refuse "every stage line must stand above run_stages, which is called once"
  bash -n <<<"$farfield_ending" || farfield_refuse "what follows run_stages must be whole commands"
  farfield_commands+=('' "$(grep -v -E '^[[:space:]]*(#|$)' <<<"$farfield_ending")")
  farfield_commands+=("$(farfield_snapshot "${@:3}")"$'\n'"$farfield_ending")
}

# run_stages MODULE OPTION...: the Python module plans the recipe's stages, and runs them and the user's.
run_stages() {
  farfield_place=${BASH_SOURCE[1]:-$0}:${BASH_LINENO[0]}
  [[ $farfield_listing ]] || farfield_refuse "there is no stage line above run_stages"
  [[ "$FARFIELD_WORK_DIR $FARFIELD_NJ" == "$farfield_placeholders" ]] ||
    farfield_refuse "FARFIELD_WORK_DIR and FARFIELD_NJ are set by --work-dir and --nj alone"
  [[ $BASH_SUBSHELL != 0 || $(trap -p EXIT) =~ ^$|farfield_at_exit ]] ||
    farfield_refuse "a trap on EXIT would never run, as Python replaces this shell; set it inside a stage's function"
  # In a pipeline, run.sh itself goes on to the following lines.
  ((BASH_SUBSHELL > 0)) || farfield_note_ending "${BASH_SOURCE[1]}" "${BASH_LINENO[0]}" "${@:2}"
  if ((${#farfield_commands[@]})); then
    exec python -m "$1" "${farfield_options[@]}" --stage-commands <(printf '%s\0' "${farfield_commands[@]}") "${@:2}"
  fi
  exec python -m "$1" "${farfield_options[@]}" "${@:2}"
}

farfield_at_exit() {
  [[ $1 != 0 || $farfield_listing != 1 ]] || farfield_refuse "nothing was run, as no run_stages line follows the stages"
}

trap 'exit 1' USR1
[[ $(trap -p EXIT) ]] || trap 'farfield_at_exit $?' EXIT
set -o functrace
trap farfield_check DEBUG
