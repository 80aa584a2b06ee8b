"""What each release promised, as lines of text. tests/data/releases/README.md has the rules."""

import json
import os

from .paths import DATA

RECORDING = os.environ.get("RECORD_RELEASE")
VERSIONS = [RECORDING] if RECORDING else sorted(
    folder.name for folder in (DATA / "releases").iterdir() if folder.is_dir())
JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number",
              float: "number", type(None): "null"}


class Release:
    def __init__(self, version):
        self.folder = DATA / "releases" / version

    def check(self, name, facts):
        """Demands every line of NAME.txt among `facts`, which may have more."""
        __tracebackhide__ = True
        path = self.folder / f"{name}.txt"
        facts = set(facts)
        if RECORDING and not path.exists():
            path.write_text("".join(f"{fact}\n" for fact in sorted(facts)))
        promised = path.read_text().splitlines()
        broken = [line for line in promised if line not in facts]
        assert promised, f"{path} is empty"
        assert not broken, "\n".join([f"{path} has these, and this build does not:", *broken])


def _nodes(path, value):
    yield path, value
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _nodes(f"{path}.{key}", member)
    elif isinstance(value, list):
        for item in value:
            yield from _nodes(f"{path}[]", item)


def types(label, document):
    """A line for each field of a JSON document, with its type."""
    return [f"{label} {path or '.'}: {JSON_TYPES[type(value)]}"
            for path, value in _nodes("", document)]


def values(label, document, without=()):
    """A line for each field that holds no others, with its value."""
    kept = {key: value for key, value in document.items() if key not in without}
    return [f"{label} {path} = {json.dumps(value, ensure_ascii=False)}"
            for path, value in _nodes("", kept) if not (value and isinstance(value, (dict, list)))]


def ask(admin, method, path, body=None, **options):
    """The status and the body, not held against today's OpenAPI file, which no release knew."""
    response, data = admin.fetch(method, path, body, **options)
    is_json = response.headers.get_content_type() == "application/json"
    return response.status, json.loads(data) if is_json else data.decode()
