"""Checks that src/ keeps its shape: which folder may include which, and what only one may use."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Besides its own headers and base/, a folder may include those of these.
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "image": set(),
    "decode": set(),
    "store": set(),
    "sampler": set(),
    "agent": set(),
    "unwind": {"decode"},
    "runtime": {"image", "decode"},
    "symbols": {"image"},
    "marks": {"symbols", "unwind", "decode", "image"},
    "count": {"sampler", "unwind", "symbols", "store", "image", "decode"},
    "record": {"count", "marks", "runtime", "sampler", "unwind", "symbols", "store", "image",
               "decode", "agent/protocol.h"},
    "remote": {"record", "store"},
    "profile": {"store", "agent/protocol.h"},
    "query": {"profile"},
    "code": {"query", "profile", "decode"},
    "formats": {"code", "query", "profile", "record", "store", "sampler", "symbols", "image"},
    "serve": {"query", "profile", "store", "record", "formats", "code", "cli/text"},
    "tui": {"query", "profile", "store", "record", "cli/text"},
}
MAY_INCLUDE["cli"] = set(MAY_INCLUDE)

# A pattern, the only folder that may have it, and the rule in words. _exit is not here: that is how
# a forked child ends, in any folder.
RESERVED = [
    (r"<elfutils/(libdw\w*)\.h>", "symbols", "only symbols/ uses libdw"),
    (r"(?<![\w.>])(exit|quick_exit|errx?)\s*\(", "cli", "only cli/ exits"),
]

TOKENS = re.compile(r"""#\s*include\s*"[^"\n]*"|/\*.*?\*/|//[^\n]*|(["'])(?:\\.|(?!\1).)*\1""",
                    re.DOTALL)


def code_of(text: str) -> str:
    """The text without comments and literals, on the same lines."""
    return TOKENS.sub(lambda m: m[0] if m[0][0] == "#" else "\n" * m[0].count("\n"), text)


def faults_of_line(folder: str, line: str) -> Iterator[str]:
    if included := re.match(r'\s*#\s*include\s*"([^"]*)"', line):
        target, slash, _ = included[1].partition("/")
        if not slash or ".." in included[1]:
            yield f'"{included[1]}" must be named from src/, as "folder/file.h"'
        elif not any(f"{included[1]}/".startswith(f"{allowed}/")
                     for allowed in (folder, "base", *MAY_INCLUDE[folder])):
            yield f"{folder}/ may not include {target}/"
    for pattern, owner, rule in RESERVED:
        if folder != owner and re.search(pattern, line):
            yield rule


def faults(source_root: Path) -> Iterator[str]:
    for path in sorted(source_root.rglob("*.[ch]")):
        folder = path.relative_to(source_root).parts[0]
        if folder not in MAY_INCLUDE:
            yield f"{path}: {folder} is not in MAY_INCLUDE of {Path(__file__).name}"
            continue
        for number, line in enumerate(code_of(path.read_text("utf-8")).split("\n"), 1):
            for fault in faults_of_line(folder, line):
                yield f"{path}:{number}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or 0)
