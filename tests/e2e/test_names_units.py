"""Only the compilation units that were sampled are read: the others are ruined here to show it."""
import re

import pytest

from names_support import ask, sections, symbol_addresses
from support import compile_program, run

MEMBERS = "".join(f"int m{number};" for number in range(100))
SUM = " + ".join(f"data.m{number}" for number in range(100))
# Enough for the unit's header and its first entry.
HEAD_BYTES = 64
THOROUGH = pytest.mark.thorough


@pytest.mark.parametrize("cc, kept_bytes", [
    ("gcc -O2 -g", 0), ("clang -O2 -g", HEAD_BYTES),
    pytest.param("gcc -O2 -gdwarf-4", 0, marks=THOROUGH),
    pytest.param("gcc -O2 -g -gdwarf64", 0, marks=THOROUGH),
    pytest.param("clang -O2 -g -gdwarf-aranges", 0, marks=THOROUGH),
    pytest.param("clang -O2 -gdwarf-4", HEAD_BYTES, marks=THOROUGH)])
def test_other_units_are_not_read(folder, cc, kept_bytes):
    names = ["before", "main", "after"]
    for name in names:
        (folder / f"{name}.c").write_text(
            f"static volatile struct {{{MEMBERS}}} data;\nint {name}(void) {{ return {SUM}; }}\n")
    program = compile_program(folder, *(f"{name}.c" for name in names), cc=cc)
    listing = run(["readelf", "--debug-dump=info", "--dwarf-depth=1", program]).stdout
    starts = [int(at, 16) for at in re.findall(r"Unit @ offset (\w+):", listing)]
    _, offset, size = sections(program)[".debug_info"]
    assert len(starts) == len(names)
    content = bytearray(program.read_bytes())
    for start, end in [starts[:2], (starts[2], size)]:
        content[offset + start + kept_bytes:offset + end] = b"\xfe" * (end - start - kept_bytes)
    program.write_bytes(content)

    def ask_about(name):
        return ask([f"elf 0 {program}", f"code {symbol_addresses(program)[name]}"])

    answers = ask_about("main")
    assert ([(frame.name, frame.line) for frame in answers.frames[0]], answers.notes) == (
        [("main", 2)], [])
    assert "damaged" in ask_about("after").notes[0]
