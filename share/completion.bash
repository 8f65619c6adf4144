# shellcheck shell=bash
# Completion for bash. ../../fathom/complete does the thinking.

_fathom_helper=$(realpath --canonicalize-missing "$(realpath "${BASH_SOURCE[0]}")/../../../fathom/complete")

# Sets `words`, `index` and `quote`, the one that is open at the cursor. COMP_WORDS will not do: it is split at colons,
# and keeps its quotes. Nothing is expanded.
_fathom_split() {
    local place letter word='' open='' is_escaped='' is_word=''
    for ((place = 0; place <= ${#COMP_LINE}; place++)); do
        if ((place == COMP_POINT)); then
            index=${#words[@]} quote=$open current=$word is_word=1
        fi
        letter=${COMP_LINE:place:1}
        if [[ -z $letter || (-z $open$is_escaped && $letter == [[:space:]]) ]]; then
            [[ -z $is_word ]] || words+=("$word")
            word='' is_word=''
            continue
        fi
        is_word=1
        if [[ $is_escaped ]]; then
            word+=$letter is_escaped=''
        elif [[ $letter == \\ && $open != \' ]]; then
            is_escaped=1
        elif [[ $letter == "$open" ]]; then
            open=''
        elif [[ -z $open && $letter == [\'\"] ]]; then
            open=$letter
        else
            word+=$letter
        fi
    done
    words[index]=$current
    words[0]=${words[0]/#\~\//$HOME/}
}

# $1 is the text that readline will replace. It ends in the stem.
_fathom_offer() {
    local kept candidate
    [[ $quote == \' ]] || stem=${stem//\$/\\\$}
    kept=${1%"$stem"}
    while IFS=$'\t' read -r candidate _; do
        [[ $quote == \' ]] || candidate=${candidate//\$/\\\$}
        [[ $candidate != "$stem"* ]] || COMPREPLY+=("$kept$candidate")
    done
    # After a lone candidate readline would close the quote and add a space.
    if [[ ${#COMPREPLY[@]} == 1 && ($quote || ${COMPREPLY[0]} == *[:=]) ]]; then
        COMPREPLY+=("${COMPREPLY[0]} ")
    fi
}

_fathom() {
    local words=() index quote current kind stem place
    COMPREPLY=()
    _fathom_split
    {
        IFS=$'\t' read -r kind stem
        if [[ $kind == arguments ]] && declare -F _command_offset >/dev/null; then
            for ((place = 1; place < COMP_CWORD; place++)); do
                [[ ${COMP_WORDS[place]} != -- ]] || break
            done
            _command_offset $((place + 1))
        elif [[ $kind == commands || ($kind == arguments && $stem == "$index") ]]; then
            compopt -o filenames
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
        elif [[ $kind == files || $kind == arguments ]]; then
            compopt -o default
        elif [[ $kind == folders ]]; then
            compopt -o dirnames
        else
            _fathom_offer "$2"
        fi
    } < <("$_fathom_helper" "$index" "${words[@]}")
}

complete -F _fathom fathom
