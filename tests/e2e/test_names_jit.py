"""Names for code made at run time, from perf maps and jitdump files."""
import os
import re
import struct
import subprocess
import time
from pathlib import Path

import pytest

from names_support import Conversation, ask
from support import require, require_root, run


@pytest.fixture
def runtime():
    """The pid of a process that stands for a runtime, and the path of its perf map."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        path = Path(f"/tmp/perf-{process.pid}.map")
        yield process.pid, path
        path.unlink(missing_ok=True)


def test_a_map_that_lags_and_grows(runtime):
    pid, path = runtime
    with Conversation() as namer:
        namer.say(f"jit {pid}", "code 0x1008", "code 0x2008", "code 0x3008", "code 0x1010",
                  "code 0x4008")
        path.write_bytes(b"1000 10 first one\r\n0x2000 0x10 sec")
        time.sleep(0.6)  # Lets the helper see half a line.
        with open(path, "ab") as file:
            file.write(b"ond\n3000 10 replaced\n2ff0 20 later\n4000 10 at exit")
        answers = namer.finish()
    names = [answers.name(at) for at in range(5)]
    assert names == ["first one", "second", "later", None, "at exit"]
    assert (answers.namings, answers.notes) == ({0: "symbols"}, [])


def test_bad_lines_are_skipped_with_a_note(runtime):
    pid, path = runtime
    path.write_text("start size name\n1000 10 good\n2000,10,commas\n3000 10\n")
    answers = ask([f"jit {pid}", "code 0x1000", "code 0x2000", "code 0x3000"])
    assert [answers.name(at) for at in range(3)] == ["good", None, None]
    assert len(answers.notes) == 1 and "3 in all" in answers.notes[0]


@pytest.mark.parametrize("flaw, cause", [("owner", "another user"), ("age", "earlier process"),
                                         ("link", "perf map")])
def test_maps_that_are_not_the_processs_own(runtime, folder, flaw, cause):
    pid, path = runtime
    if flaw == "link":
        path.symlink_to(folder / "target")
    path.write_text("1000 10 planted\n")
    if flaw == "age":
        os.utime(path, (time.time() - 3600,) * 2)
    if flaw == "owner":
        require_root()
        os.chown(path, 65534, 65534)
    answers = ask([f"jit {pid}", "code 0x1000"])
    assert (answers.frames, answers.namings) == ({}, {0: "nothing"})
    assert len(answers.notes) == 1 and cause in answers.notes[0]


def dump_record(kind, content):
    return struct.pack("<IIQ", kind, 16 + len(content), 0) + content


@pytest.mark.parametrize("padding, bias", [(0, 0), (0xDEADBEEF, 0x40)], ids=["plain", "V8"])
def test_jitdump_with_lines_moves_and_damage(runtime, folder, padding, bias):
    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, padding, runtime[0], 0, 0)
    lines = (struct.pack("<2Q", 0x1000, 2)
             + struct.pack("<Q2I", 0x1000 + bias, 7, 0) + b"/app/a.js\0"
             + struct.pack("<Q2I", 0x1008 + bias, 9, 0) + b"\xff\0")
    load = struct.pack("<2I4Q", 0, 0, 0x1000, 0x1000, 16, 5) + b"hot\0" + bytes(16)
    move = struct.pack("<2I5Q", 0, 0, 0x2000, 0x1000, 0x2000, 16, 5)
    (folder / "dump").write_bytes(header + dump_record(2, lines) + dump_record(0, load)
                                  + dump_record(1, move) + bytes(16))
    answers = ask([f"jit {runtime[0]}", f"jitdump {folder}/dump", "code 0x1007", "code 0x2008"])
    assert [(frames[0].name, frames[0].file, frames[0].line) for frames in answers.frames.values()
            ] == [("hot", "/app/a.js", 7), ("hot", "/app/a.js", 9)]
    assert len(answers.notes) == 1 and "damaged" in answers.notes[0]


def test_nodes_map_and_jitdump_agree(folder):
    require("node")
    (folder / "hot.js").write_text("""function spin(n) {
        let x = 0; while (n--) x ^= n; return x }
        for (let i = 0; i < 300; i++) spin(1e5); console.log(process.pid)""")
    pid = int(run(["node", "--perf-basic-prof", "--perf-prof", "hot.js"], cwd=folder).stdout)
    path = Path(f"/tmp/perf-{pid}.map")
    try:
        start, size, name = re.findall(r"(\w+) (\w+) (\w+:\*'?spin .*)", path.read_text())[-1]
        question = f"code {int(start, 16) + int(size, 16) // 2}"
        assert ask([f"jit {pid}", question]).name(0) == name
    finally:
        path.unlink()
    answers = ask([f"jit {pid}", f"jitdump {folder}/jit-{pid}.dump", question])
    frame, = answers.frames[0]
    assert frame.name == name
    if frame.line:
        assert frame.file == f"{folder}/hot.js" and frame.line <= 2
    else:
        assert "garbled" in answers.notes[0]
