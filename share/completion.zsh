#compdef fathom
# Completion for zsh. ../../fathom/complete does the thinking.

local helper=${functions_source[_fathom]:A:h:h:h}/fathom/complete
local -a plain=("${(@Q)words}") lines finished unfinished
local line

# Inside quotes, PREFIX is without them already.
plain[CURRENT]=$PREFIX
[[ $compstate[quote] == \' ]] || plain[CURRENT]=${(Q)PREFIX}
plain[1]=${plain[1]/#\~\//$HOME/}
lines=("${(@f)$($helper $((CURRENT - 1)) "${plain[@]}")}")
local kind=${lines[1]%%$'\t'*} stem=${lines[1]#*$'\t'}

case $kind in
files) _files ;;
folders) _files -/ ;;
commands) _cmdstring ;;
arguments)
    shift $stem words
    ((CURRENT -= stem))
    _normal
    ;;
words)
    [[ $compstate[quote] == \' ]] || stem=${stem//\$/\\\$}
    compset -p $(($#PREFIX - $#stem))
    for line in "${(@)lines[2,-1]}"; do
        # _describe wants NAME:MEANING.
        if [[ ${line%%$'\t'*} == *[:=] ]]; then
            unfinished+=("${${${line//:/\\:}%$'\t'}/$'\t'/:}")
        else
            finished+=("${${${line//:/\\:}%$'\t'}/$'\t'/:}")
        fi
    done
    # A quote stays open, since more of the program is to come.
    local -a ending
    [[ -z $compstate[quote] ]] || ending=(-S '')
    _describe -t values fathom finished "${ending[@]}" -- unfinished -S ''
    ;;
esac
