# shellcheck shell=bash
# Completion for headrace. Commands and flags are read from the binary's own help; all else is a file's name.

_headrace() {
    local word=${COMP_WORDS[COMP_CWORD]} typed=("${COMP_WORDS[@]:1:COMP_CWORD-1}") commands choices
    commands=$("$1" help 2>/dev/null | sed -En 's/^  ([a-z-]+( [a-z-]+)?) +[A-Z].*/\1/p')
    [[ ${typed[0]-} == help ]] && typed=("${typed[@]:1}")

    if [[ ${#typed[@]} == 0 ]]; then
        choices=$(cut -d ' ' -f 1 <<<"$commands")
    elif [[ $word == -* ]]; then
        grep -qxF -- "${typed[*]:0:2}" <<<"$commands" || typed=("${typed[0]}")
        choices=$("$1" help "${typed[@]:0:2}" 2>/dev/null | grep -E '^(Usage:| +headrace|  --)' |
            sed -E 's/^  (--[a-z-]+).*/\1/' | grep -oE -- '--[a-z-]+')
    elif [[ ${#typed[@]} == 1 ]]; then
        choices=$(awk -v group="${typed[0]}" '$1 == group { print $2 }' <<<"$commands")
    fi
    # shellcheck disable=SC2207 # they are single words, and zsh has no mapfile
    COMPREPLY=($(compgen -W "$(sort -u <<<"${choices-}")" -- "$word"))
}

complete -o default -F _headrace headrace
