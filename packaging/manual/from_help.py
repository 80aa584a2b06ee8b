"""Prints midlane's man page or a completion script, made from its --help so that they agree."""

import argparse

import completions
import help_text
import man_page

SHELLS = {"bash": completions.bash, "zsh": completions.zsh, "fish": completions.fish}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of midlane")
    parser.add_argument("kind", choices=["man", *SHELLS])
    parser.add_argument("prefix", help="where it is to be installed")
    arguments = parser.parse_args()
    program = help_text.read(arguments.program)
    if arguments.kind == "man":
        print(man_page.render(program, arguments.prefix), end="")
    else:
        print(SHELLS[arguments.kind](program), end="")


if __name__ == "__main__":
    main()
