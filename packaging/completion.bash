# shellcheck shell=bash
# Bash completion for weft, fi_info and fi_pingpong. Commands and options are read from the program's
# own help, so they cannot fall behind it.

_weft_options() { "$@" -h 2>/dev/null | sed -nE 's/^ +(-[^ ,]+(, ?-[^ ,]+)*).*/\1/p' | grep -oE -- '--?\w[[:alnum:]_-]*'; }

_weft_commands() { "$1" -h 2>/dev/null | sed -nE '/^Subcommands:/,$s/^  ([a-z][a-z-]*).*/\1/p'; }

_weft_providers() {
  local fi_info
  fi_info=$(dirname "$(realpath "$(type -P "$1")")")/fi_info
  "$fi_info" --list 2>/dev/null | sed -n 's/^\([^ ;]*\):$/\1/p'
}

_weft_complete() {
  local program=${1/#\~/$HOME} word=$2 previous=$3 tool=${1##*/} choices=""
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  local command=("$program")
  [[ $tool != weft || $COMP_CWORD -lt 2 ]] || command+=("${COMP_WORDS[1]}")

  if [[ $previous == -- ]]; then
    choices=$(compgen -c -- "$word")
  elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
    : # an argument of somebody else's command
  elif [[ $word == -* ]]; then
    choices=$(_weft_options "${command[@]}")
  elif [[ $tool == weft && $COMP_CWORD == 1 ]]; then
    choices=$(_weft_commands "$program")
  else
    case $tool:$previous in
      *:-p | *:--provider) choices=$(_weft_providers "$program") ;;
      weft:--format) choices="sh csh module" ;;
      fi_info:-t | fi_info:--ep_type) choices="FI_EP_RDM FI_EP_MSG FI_EP_DGRAM" ;;
      fi_pingpong:-e) choices="rdm msg dgram" ;;
      fi_pingpong:-m) choices="msg tagged" ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _weft_complete weft fi_info fi_pingpong
