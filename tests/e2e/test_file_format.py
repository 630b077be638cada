"""A profile of format version 1 opens for ever, and one that is not whole says so.

One fixture is a recording of examples/prices.c. The other was written record by record, with round
figures, and has every type of block and kind of record. Neither is ever made again.
"""
import re
import struct

import pytest

from support import FIXTURES, ROOT

VERSION_1 = FIXTURES / "version-1.dwell"
RECORDS = FIXTURES / "version-1-records.dwell"
MS = 1_000_000


def block_types(path):
    data, offset = path.read_bytes(), 16
    while offset < len(data):
        kind, _, size = struct.unpack_from("<BBI", data, offset)
        yield kind
        offset += 18 + size


def test_the_fixtures_have_every_documented_block():
    page = (ROOT / "docs" / "file-format.md").read_text()
    documented = re.findall(r"^\| (\d+) \|.*\| (?:Yes|No) \|$", page, re.MULTILINE)
    assert set(map(int, documented)) == {
        kind for path in FIXTURES.glob("*.dwell") for kind in block_types(path)}


def test_version_1_keeps_its_meaning(dwell):
    info = dwell.info(VERSION_1)
    assert (info["format_version"], info["finished"], info["samples"]) == (1, True, 615)
    assert (info["command"], info["host"]) == (["./prices"], "example")
    assert info["duration_ns"] == 1139305900

    report = dwell.report(VERSION_1, "--state", "all")
    totals = {(row["name"], row["line"]): row["total"] for row in report["rows"]
              if row["file"] == "/srv/demo/prices.c"}
    assert report["total"] == 1138889000
    assert totals["main", 54] == 559003000
    assert totals["parse_catalog", 27] == 550512000
    assert totals["compare_prices", 36] == 2195000

    waits = dwell.folded(VERSION_1, "--state", "blocked")
    assert sum(weight for stack, weight in waits.items() if "publish" in stack) > 500000
    assert "sscanf(text" in dwell.run("source", VERSION_1, "parse_catalog").stdout


@pytest.fixture(params=["itself", "merge", "symbolize"])
def records(request, dwell):
    """The commands that copy a profile must keep all of it."""
    if request.param == "itself":
        return RECORDS
    dwell.run(request.param, RECORDS, "-o", "copy.dwell")
    return "copy.dwell"


def test_every_record_of_version_1_keeps_its_meaning(dwell, records):
    def rows(by, *members):
        return [tuple(row[member] for member in ("name", *members))
                for row in dwell.report(records, "--by", by)["rows"]]

    info = dwell.info(records)
    assert (info["finished"], info["exit_code"], info["duration_ns"]) == (True, 3, 80 * MS)
    assert [info[name] for name in ("samples", "lost", "incomplete", "inferred")] == [55, 5, 4, 5]
    assert (info["sampled_ns"], info["placed_ns"]) == (70 * MS, 3 * MS)
    assert info["marks"] == [{"run": 0, "time_ns": 30 * MS, "text": "warm"}]
    assert {"A note on the run.", "A note on an image."} <= set(info["notes"])
    assert info["counters"] == [{"name": "read", "unit": "bytes", "total": 3500},
                                {"name": "resident", "unit": "bytes", "peak": 2000000}]
    if records == RECORDS:
        assert info["dumped_ns"] == 50 * MS

    assert dwell.folded(records) == {tuple(stack.split(";")): weight for stack, weight in {
        "main": 20000, "main;sum": 21000, "main;sum;M.ADD;twice": 10000, "main;compiled": 7000,
        "main;draw!": 5000, "main;libgone.so+0x700": 3000, "main;do_call": 3000,
        "main;[system]": 2000, "[lost]": 5000, "[incomplete];libplain.so+0x540": 4000}.items()}
    assert rows("thread", "tid", "total") == [("app", 100, 70 * MS), ("worker", 101, 10 * MS)]
    assert rows("process", "pid") == [("app", 100), ("child", 101)]
    assert ("lock table", 20 * MS) in rows("wait", "total")
    assert set(rows("region", "within", "total", "count", "max")) == {
        ("request", None, 10 * MS, 1, 10 * MS), ("decode", "request", 6 * MS, 3, 4 * MS),
        ("ADD", "sum", 10 * MS, None, None)}
    assert rows("call", "calls", "total", "max") == [("sum", 30, 30 * MS, 3 * MS)]
    calls = dwell.report(records, "--by", "call")
    assert (calls["cost"]["held_ns"], calls["problems"][0]["name"]) == (2 * MS, "twice")
    for metric, total in [("alloc-bytes", 4708), ("peak-bytes", 4608), ("live-bytes", 4096),
                          ("page-faults", 194)]:
        assert dwell.report(records, "--metric", metric)["total"] == total
    listing = dwell.run("source", records, "sum", "--asm").stdout
    assert all(text in listing for text in ("return n + n", "loop of 3", "; finish"))


@pytest.mark.parametrize("change, warning", [
    (lambda data: data[:-5], "cut"),
    (lambda data: data[:-5] + bytes([data[-5] ^ 1]) + data[-4:], "checksum"),
])
def test_a_file_that_is_not_whole_opens_with_a_warning(dwell, folder, change, warning):
    (folder / "profile.dwell").write_bytes(change(VERSION_1.read_bytes()))
    assert warning in dwell.run("report", "--format", "json").stderr
    info = dwell.info()
    assert not info["finished"] and info["samples"] == 615
