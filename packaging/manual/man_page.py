"""Fills midlane.1.in with the commands and their flags."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from help_text import Command, Flag, Program

TEMPLATE = Path(__file__).with_name("midlane.1.in")


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-")
    for character, glyph in ("'", "aq"), ("`", "ga"), ("~", "ti"), ('"', "dq"):
        text = text.replace(character, rf"\({glyph}")
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def synopses(command: Command) -> str:
    return "\n.br\n".join(
        rf"\fB{escape(command.name)}\fR{escape(synopsis.removeprefix(command.name))}"
        for synopsis in command.synopses)


def paragraphs(texts: list[str]) -> Iterator[str]:
    for text in texts:
        yield ".PP"
        yield f".nf\n{escape(text)}\n.fi" if "\n  " in text else escape(text)


def entries(flags: list[Flag]) -> Iterator[str]:
    for flag in flags:
        names = ", ".join(rf"\fB{escape(spelling)}\fR" for spelling in flag.spellings)
        value = rf" \fI{escape(flag.value)}\fR" if flag.value else ""
        yield f".TP\n{names}{value}\n{escape(flag.help)}"


def options(top: Command) -> Iterator[str]:
    for title, flags in top.groups.items():
        if title != "Flags":
            yield f".SS {escape(title)}"
        yield from entries(flags)


def section(command: Command, top: Command) -> Iterator[str]:
    shared = [rf"\%{escape('--' + flag.name)}" for flag in command.flags
              if flag in top.flags and flag not in top.groups["Flags"]]
    yield f".SS {escape(command.name)}\n{synopses(command)}"
    yield from paragraphs(command.before or [command.summary])
    for verb in command.verbs:
        yield f".TP\n\\fB{escape(verb.name)}\\fR {escape(verb.arguments)}".rstrip()
        yield escape(verb.summary)
    yield from entries([flag for flag in command.flags if flag not in top.flags])
    if shared:
        yield ".PP\nIt takes these of the options above:\n" + ",\n".join(shared) + "."
    yield from paragraphs(command.after)


def render(program: Program, prefix: str) -> str:
    top, *commands = program.top.walk()
    seconds = float(os.environ.get("SOURCE_DATE_EPOCH") or time.time())
    parts = {
        "DATE": time.strftime("%Y-%m-%d", time.gmtime(seconds)),
        "VERSION": program.version,
        "PREFIX": escape(prefix),
        "SYNOPSIS": synopses(top),
        "OPTIONS": "\n".join(options(top)),
        "COMMANDS": "\n".join(line for command in commands for line in section(command, top)),
    }
    return re.sub(r"@(\w+)@", lambda match: parts[match[1]], TEMPLATE.read_text())
