"""Completion scripts for bash, zsh and fish. A command's words come before its flags."""

import re
from collections.abc import Iterator
from shlex import quote

from help_text import Command, Flag, Program

BASH = """\
# bash completion for midlane

# Sets what may follow a command; value is what the flag $prev takes.
_midlane_describe() {
    commands= verbs= flags= argument= value=
    case $1 in
@CASES@
    esac
}

_midlane() {
    local cur prev words cword split commands verbs flags argument value
    local command=midlane first=1 at
    _init_completion -s -n : || return

    _midlane_describe "$command"
    while ((first < cword)) && [[ " $commands " == *" ${words[first]} "* ]]; do
        command+=" ${words[first++]}"
        _midlane_describe "$command"
    done
    if [[ $argument == PROGRAM ]]; then
        for ((at = 1; at < COMP_CWORD; at++)); do
            if [[ ${COMP_WORDS[at]} == -- ]]; then
                _command_offset $((at + 1))
                return
            fi
        done
    fi

    for ((at = first; at < cword; at++)); do
        [[ " $verbs " != *" ${words[at]} "* ]] || verbs=
    done

    if [[ ! $value && $cur == -* ]]; then
        value=$flags
    elif [[ ! $value ]] && ((first == cword)); then
        value=$commands$verbs
    elif [[ ! $value ]]; then
        value=$verbs
    fi
    case ${value:-$argument} in
    FILE) _filedir ;;
    DIR) _filedir -d ;;
    PROGRAM) mapfile -t COMPREPLY < <(compgen -c -- "$cur") ;;
    ANY) ;;
    *)
        mapfile -t COMPREPLY < <(compgen -W "$value" -- "$cur")
        # To readline, a word starts after its last "=".
        [[ $cur != *=* ]] || COMPREPLY=("${COMPREPLY[@]##*=}")
        ;;
    esac
}

complete -F _midlane midlane
"""

ZSH = """\
#compdef midlane

@FUNCTIONS@
_midlane "$@"
"""

FISH = """\
# fish completion for midlane

function __midlane_is --argument-names wanted
    set -l command midlane
    for word in (commandline -opc)[2..]
        contains -- "$command $word" @NAMES@; or break
        set command "$command $word"
    end
    test "$command" = "$wanted"
end

function __midlane_ends_with --argument-names wanted
    test (string join ' ' -- midlane (commandline -opc)[2..]) = "$wanted"
end

complete -c midlane -f
@LINES@
"""


def bash_case(program: Program, command: Command) -> Iterator[str]:
    yield f"    {quote(command.name)})"
    yield f"        commands={quote(' '.join(child.words[-1] for child in command.children))}"
    yield f"        verbs={quote(' '.join(verb.name for verb in command.verbs))}"
    yield f"        flags={quote(' '.join('--' + flag.name for flag in command.flags))}"
    yield from (f"        argument={kind}" for kind in ("FILE", "PROGRAM") if command.takes(kind))
    yield "        case $prev in"
    for flag in command.flags:
        if flag.value:
            value = flag.value if flag.value in ("FILE", "DIR") else " ".join(program.choices(flag))
            yield f"        {' | '.join(flag.spellings)}) value={quote(value or 'ANY')} ;;"
    yield "        esac\n        ;;"


def bash(program: Program) -> str:
    return BASH.replace("@CASES@", "\n".join(
        line for command in program.top.walk() for line in bash_case(program, command)))


def zsh_flag(program: Program, flag: Flag) -> Iterator[str]:
    summary = re.sub(r"([][:\\])", r"\\\1", flag.summary)
    choices = " ".join(program.choices(flag))
    action = {"FILE": "_files", "DIR": "_files -/"}.get(flag.value, f"({choices})" * bool(choices))
    value = ":{}:{}".format(flag.value.replace(":", r"\:"), action or " ") if flag.value else ""
    repeat = "*" if "[repeatable]" in flag.help else ""
    for spelling in flag.spellings:
        joint = "" if not flag.value else "=" if spelling.startswith("--") else "+"
        yield f"{repeat}{spelling}{joint}[{summary}]{value}"


def zsh_function(program: Program, command: Command) -> Iterator[str]:
    function = "_" + command.name.replace(" ", "_")
    specs = [spec for flag in command.flags for spec in zsh_flag(program, flag)]
    if command.verbs:
        described = " ".join(rf"{verb.name}\:{quote(verb.summary)}" for verb in command.verbs)
        specs.append(f":command:(({described}))")
    if command.takes("PROGRAM"):
        specs += ["(-):program:_command_names -e", "*::arguments:_normal"]
    else:
        specs.append("*:file:_files" if command.takes("FILE") else "*:argument:()")
    yield f"{function}() {{"
    if command.children:
        listed = " ".join(quote(f"{child.words[-1]}:{child.summary}") for child in command.children)
        yield f"""\
    local -a choices=({listed})
    local chosen={function}_$words[2]
    if ((CURRENT > 2 && $+functions[$chosen])); then
        shift words
        ((CURRENT--))
        $chosen
        return
    elif ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
        _describe command choices
        return
    fi"""
    yield " \\\n        ".join(["    _arguments -S", *map(quote, specs)])
    yield "}\n"


def zsh(program: Program) -> str:
    return ZSH.replace("@FUNCTIONS@", "\n".join(
        line for command in program.top.walk() for line in zsh_function(program, command)))


def fish_quote(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def fish_lines(program: Program, command: Command) -> Iterator[str]:
    start = f"complete -c midlane -n '__midlane_is \"{command.name}\"'"
    for child in command.children:
        yield (f"complete -c midlane -n '__midlane_ends_with \"{command.name}\"' "
               f"-a {child.words[-1]} -d {fish_quote(child.summary)}")
    for verb in command.verbs:
        names = " ".join(other.name for other in command.verbs)
        yield (f"{start} -n 'not __fish_seen_subcommand_from {names}' "
               f"-a {verb.name} -d {fish_quote(verb.summary)}")
    for flag in command.flags:
        letter = f" -s {flag.letter}" if flag.letter else ""
        value = {"": "", "FILE": " -r -F", "DIR": " -x -a '(__fish_complete_directories)'"}.get(
            flag.value, f" -x -a {fish_quote(' '.join(program.choices(flag)))}")
        yield f"{start}{letter} -l {flag.name}{value} -d {fish_quote(flag.summary)}"
    if command.takes("FILE"):
        yield f"{start} -F"
    if command.takes("PROGRAM"):
        yield f"{start} -a '(__fish_complete_command)'"


def fish(program: Program) -> str:
    commands = list(program.top.walk())
    names = " ".join(fish_quote(command.name) for command in commands)
    return FISH.replace("@NAMES@", names).replace("@LINES@", "\n".join(
        line for command in commands for line in fish_lines(program, command)))
