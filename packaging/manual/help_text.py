"""Reads midlane's commands and flags from its --help, which prints its tables."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field

FLAG = re.compile(r"  (?:-(\w), |    )--([\w-]+)(?: (\S+))? *(.*)")
COMMAND_LIST = "(each has its own --help):"
VERB_LIST = "Commands:"
# A sentence that is only a list, or ends in one after a colon: "text or json".
CHOICES = re.compile(r"(?:^|: )((?:[a-z\d]+, )*[a-z\d]+ or [a-z\d]+)(?:\.|$| \[)")


@dataclass(frozen=True)
class Flag:
    name: str
    letter: str
    value: str
    help: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def summary(self) -> str:
        return re.split(r"\. | \[(?:default|repeatable)", self.help)[0]


@dataclass(frozen=True)
class Verb:
    """A first argument that picks what to do, and shares its command's flags and help."""

    name: str
    arguments: str
    summary: str


@dataclass
class Command:
    """`words` follow "midlane". Paragraphs are as printed; groups of flags are by title."""

    words: list[str]
    summary: str
    synopses: list[str] = field(default_factory=list)
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    groups: dict[str, list[Flag]] = field(default_factory=dict)
    verbs: list[Verb] = field(default_factory=list)
    children: list["Command"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " ".join(["midlane", *self.words])

    @property
    def flags(self) -> list[Flag]:
        return [flag for group in self.groups.values() for flag in group]

    def takes(self, argument: str) -> bool:
        """Whether an argument of this name, not a flag's value, is in a synopsis."""
        return any(argument in re.findall(r"\w+", re.sub(r"--[\w-]+ \S+", "", synopsis))
                   for synopsis in self.synopses)

    def walk(self) -> Iterator["Command"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass
class Program:
    version: str
    presets: list[str]
    top: Command

    def choices(self, flag: Flag) -> list[str]:
        if flag.value == "SPEC":
            return [f"preset={name}" for name in self.presets]
        if flag.value == "BOOL":
            return ["true", "false"]
        listed = CHOICES.search(flag.help) if flag.value else None
        return re.split(", | or ", listed[1]) if listed else []


def _output(path: str, *arguments: str) -> str:
    return subprocess.run([path, *arguments], check=True, stdout=subprocess.PIPE,
                          encoding="utf-8").stdout


def _flags(lines: list[str]) -> list[Flag]:
    flags = []
    for entry in re.split(r"\n(?! {7})", "\n".join(lines)):
        match = FLAG.fullmatch(re.sub(r"\n +", "  ", entry))
        if not match:
            raise ValueError(f"not a flag's help: {entry!r}")
        letter, name, value, text = match.groups(default="")
        flags.append(Flag(name, letter, value, " ".join(text.split())))
    return flags


def _verb(line: str) -> Verb:
    synopsis, summary = re.split("  +", line.strip(), maxsplit=1)
    name, _, arguments = synopsis.partition(" ")
    return Verb(name, arguments, summary)


def _command(path: str, words: list[str], summary: str) -> Command:
    command = Command(words, summary)
    usage, *paragraphs = _output(path, *words, "--help").rstrip().split("\n\n")
    command.synopses = [line.removeprefix("Usage:").strip() for line in usage.splitlines()]
    # `midlane help --help` answers for another command.
    if not command.synopses[0].startswith(command.name):
        return Command(words, summary, synopses=[command.name])
    for paragraph in paragraphs:
        title, *lines = paragraph.splitlines()
        if title.endswith(COMMAND_LIST):
            command.children += [_command(path, [*words, name], text)
                                 for name, text in (line.split(maxsplit=1) for line in lines)]
        elif title == VERB_LIST:
            command.verbs = [_verb(line) for line in lines]
        elif lines and FLAG.fullmatch(lines[0]):
            command.groups[title.removesuffix(":")] = _flags(lines)
        else:
            (command.after if command.groups else command.before).append(paragraph)
    return command


def read(path: str) -> Program:
    return Program(version=_output(path, "--version").split()[1],
                   presets=re.findall(r"^(\S+) +\w+=", _output(path, "presets"), re.MULTILINE),
                   top=_command(path, [], "UDP proxy for games"))
