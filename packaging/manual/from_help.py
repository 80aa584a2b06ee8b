"""Installs midlane's man page and completions, made from its --help so that they agree with it."""

import argparse
from pathlib import Path

import completions
import help_text
import man_page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of midlane")
    parser.add_argument("prefix", help="where it will be used")
    parser.add_argument("root", type=Path, help="the prefix, after any DESTDIR")
    arguments = parser.parse_args()
    program = help_text.read(arguments.program)
    for name, text in {
        "man/man1/midlane.1": man_page.render(program, arguments.prefix),
        "bash-completion/completions/midlane": completions.bash(program),
        "zsh/site-functions/_midlane": completions.zsh(program),
        "fish/vendor_completions.d/midlane.fish": completions.fish(program),
    }.items():
        path = arguments.root / "share" / name
        print(f"-- Installing: {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
