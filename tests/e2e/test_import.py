"""Other tools' formats, from small files of our own: what they give, lack and refuse."""
import csv
import gzip
import re
import subprocess
import zlib

import pytest

from import_support import PerfData, pprof, stacks
from support import BUILD, FIXTURES
from view_support import viewing

SAMPLES = FIXTURES / "import"
FOLDED, SCRIPT = SAMPLES / "stacks.folded", SAMPLES / "script.txt"
EXPECTED = {
    "stacks.folded": {
        ("main", "parse", "read line"): 75, ("main", "parse"): 12,
        ("main", "<[u8; 4] as Hash>::hash"): 8, ("main", "Ljava/io/File;::read"): 5},
    "script.txt": {
        ("main", "lookup", "Map<int>::find(int) const", "do_fault"): 250_000,
        ("[unknown]", "libc.so.6+0x2040"): 500_000},
    "deep-copy.txt": {
        ("start", "main"): 249_500_000, ("start", "main", "-[View draw:in:]"): 10**9,
        ("start", "main", "load(char const*, int)"): 500_000,
        ("start", "main", "load(char const*, int)", "read"): 250_000_000},
    "xctrace.xml": {
        ("main", "Grid<é>.draw()"): 2_000_000, ("main", "App+0x200"): 3_000_000,
        ("[unknown]",): 1_000_000},
}
SPELLINGS = {
    "plain": lambda text: text.encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "joined gzip": lambda text: b"".join(
        gzip.compress(line.encode()) for line in text.splitlines(True)),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be, gzip": lambda text: gzip.compress(("\ufeff" + text).encode("utf-16-be")),
    "utf-16-le, no mark": lambda text: text.encode("utf-16-le"),
    "utf-16-be, no mark": lambda text: text.encode("utf-16-be"),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "comments": lambda text: (text if "<?xml" in text else f"# rate: 100\n{text}// end 1").encode(),
    "decimal commas": lambda text: (
        text if "<?xml" in text else re.sub(r"(\d)\.(\d)", r"\1,\2", text)).encode(),
}


def piped(data):
    return {"input": data.decode("utf-8", "surrogateescape") if isinstance(data, bytes) else data}


def refusal(dwell, data, *arguments):
    done = dwell.run("report", "-", *arguments, status=1, **piped(data))
    assert not done.stdout
    return done.stderr


@pytest.mark.parametrize("name", EXPECTED)
def test_every_spelling_gives_the_clean_result(dwell, folder, name):
    text = (SAMPLES / name).read_text("utf-8")
    for spelling, spell in SPELLINGS.items():
        (folder / "misleading.dwell").write_bytes(spell(text))
        assert stacks(dwell, "misleading.dwell") == EXPECTED[name], spelling
        assert dwell.info("-", **piped(spell(text)))["notes"] == [], spelling


@pytest.mark.parametrize("name", EXPECTED)
def test_every_reading_command_takes_it(dwell, name):
    path, total = SAMPLES / name, sum(EXPECTED[name].values())
    assert "no wall-clock time" in dwell.run("report", path).stdout
    assert "main" in dwell.run("source", path, "main").stdout
    assert "Lacks" in dwell.run("info", path).stdout
    assert dwell.json("advise", path)["advice"] == []
    assert dwell.folded(path)
    rows = dwell.json("diff", path, path)["rows"]
    assert rows and all(row["before"] == row["after"] for row in rows)
    dwell.run("merge", path, "-", "-o", "twice.dwell", input=path.read_text("utf-8"))
    assert dwell.report("twice.dwell")["total"] == 2 * total
    assert dwell.info("twice.dwell")["lacks"] == dwell.info(path)["lacks"]
    with viewing(dwell, path) as view:
        assert view.ask("summary")["total"] == total
        assert view.ask("table")["rows"]


def test_nothing_is_made_up_for_folded_stacks(dwell):
    report, info = dwell.report(FOLDED), dwell.info(FOLDED)
    assert (report["metric"], report["unit"], report["total"]) == ("count", "count", 100)
    assert {row["margin_percent"] for row in report["rows"]} == {None}
    assert info["metrics"] == [{"name": "count", "unit": "count"}] and not info["duration_ns"]
    assert info["lacks"] == ["timeline", "duration", "states", "margins", "threads", "processes"]
    assert not re.search(r"±|\+-|running|\d ns", dwell.run("report", FOLDED).stdout)
    for option, value, words in [
            ("--from", "1s", "no timeline"), ("--state", "running", "no states"),
            ("--thread", "main", "no threads"), ("--by", "thread", "no threads"),
            ("--process", "1", "no processes"), ("--by", "wait", "waited for"),
            ("--metric", "time", "no wall-clock time; --metric takes count")]:
        assert words in refusal(dwell, FOLDED.read_text(), option, value)
    assert dwell.report(FOLDED, "--focus", "parse")["total"] == 87
    with viewing(dwell, FOLDED) as view:
        summary = view.ask("summary")
        assert summary["imported"] == "folded stacks" and "timeline" in summary["caveats"][0]
        assert "no timeline" in str(view.ask("timeline", status=400))


def test_skipped_lines_are_counted_with_the_first_number(dwell):
    text = "# a comment\na;b 1\n\nno count\na;c 2\na;d -3\n"
    sentence = "2 lines were skipped, as they are not folded stacks; the first is line 4."
    assert sentence in dwell.run("report", "-", input=text).stdout
    assert sentence in dwell.run("export", "-", "--format", "folded", input=text).stderr
    lines = SCRIPT.read_text().splitlines(True)
    lines[6] = "a heading that was damaged\n"
    assert stacks(dwell, "-", input="".join(lines)) == {
        ("main", "lookup", "Map<int>::find(int) const", "do_fault"): 250_000}
    assert dwell.info("-", input="".join(lines))["notes"] == [
        "3 lines were skipped, as they are not perf script text; the first is line 7."]


def test_counts_with_fractions_and_commas(dwell):
    for text in ("a;b 1.25\na;c 2\n", "a;b 1,25\na;c 2\n", "a;b 125e-2\na;c 2.000\n"):
        assert stacks(dwell, "-", input=text) == {("a", "b"): 1.25, ("a", "c"): 2}
    assert dwell.report("-", input="a;b 1.25\n")["unit"] == "count"
    assert "1.250 in all" in dwell.run("report", "-", input="a;b 1.25\n").stdout
    assert dwell.report("-", input="a;b 1,234,567\na;c 1,000\n")["total"] == 1_235_567
    assert "line 2's count, 1,234" in refusal(dwell, "a;b 7\na;c 1,234\n")


def test_fractions_come_out_as_they_went_in(dwell, folder):
    text = "a;b 274.321\na;c 0.00005\n"
    (folder / "fine").write_text(text)
    (folder / "whole").write_text("a;b 300\n")
    assert dwell.run("export", "fine", "--format", "folded").stdout == text
    assert dwell.report("fine")["total"] == 274.32105
    assert dwell.info("fine")["metrics"] == [{"name": "count", "unit": "count"}]
    rows = csv.DictReader(dwell.run("report", "fine", "--format", "csv").stdout.splitlines())
    assert {(row["self"], row["unit"]) for row in rows} == {
        ("0", "count"), ("274.321", "count"), ("0.00005", "count")}
    dwell.run("merge", "whole", "fine", "-o", "sum.dwell")
    assert stacks(dwell, "sum.dwell") == {("a", "b"): 574.321, ("a", "c"): 0.00005}
    rows = {row["name"]: row for row in dwell.json("diff", "whole", "fine")["rows"]}
    assert [rows["b"][key] for key in ("before", "after", "change")] == [300, 274.321, -25.679]
    assert ",300,274.321,-25.679," in dwell.run("diff", "whole", "fine", "--format", "csv").stdout
    with viewing(dwell, "fine", "whole") as view:
        assert view.ask("diff")["rows"]


def test_two_counts_are_before_and_after(dwell):
    text = "a;b 1 10\na;c 2 20\n"
    assert dwell.report("-", input=text)["total"] == 30
    assert dwell.report("-", "--metric", "before", input=text)["total"] == 3
    assert stacks(dwell, "-", input="a;worker 1 10\na;c 20\n")[("a", "worker 1")] == 10
    assert "counts before and after" in dwell.info("-", input=text)["notes"][0]
    assert stacks(dwell, "-", input="a;worker 1 10\na;worker 2 20\n") == {
        ("a", "worker 1"): 10, ("a", "worker 2"): 20}


def test_damage_gives_no_wrong_caller(dwell):
    def script(*lines):
        return stacks(dwell, "-", input="\n".join(["a 1 1.5: 7 cycles:", "\t5 f (/a)", *lines]))

    assert script("\t?? g", "\t7 main (/a)") == {("main", "[unknown]", "f"): 7}
    assert script("\t7 mai") == {("[incomplete]", "f"): 7}
    assert script("", "#w 2 1.6: 3 cycles:", "\t6 g (/a)") == {("f",): 7, ("g",): 3}
    assert script("", "# w 2 1.6: 3 cycles:", "\t6 g (/a)") == {("f",): 7}
    tree = "Weight\tSelf Weight\tSymbol Name\n3 s\t1 s\t a\nn/a\t0 s\t b\n2 s\t2 s\t  c\n"
    assert stacks(dwell, "-", input=tree) == {("a",): 10**9, ("b", "c"): 2 * 10**9}


def test_perf_script_has_threads_states_lines_and_a_timeline(dwell):
    threads = dwell.report(SCRIPT, "--by", "thread")
    assert [(row["name"], row["pid"], row["tid"]) for row in threads["rows"]] == [
        ("dd", 50, 50), ("V8 Worker 2", 40, 41)]
    assert (threads["metric"], threads["unit"]) == ("cpu-clock", "ns")
    assert threads["states"] == {"running": 500_000, "system": 250_000}
    assert dwell.report(SCRIPT, "--to", "0.25s")["total"] == 250_000
    faults = dwell.report(SCRIPT, "--metric", "page-faults")
    assert {(row["file"], row["line"], row["total"]) for row in faults["rows"]} == {
        ("copy.c", 12, 7), ("dd.c", 90, 7)}
    assert "waited for" in refusal(dwell, SCRIPT.read_text(), "--state", "blocked")


def test_samples_with_no_period_have_a_margin_and_a_timeline(dwell, folder):
    (folder / "s.txt").write_text("".join(
        f"  a 1 1.{i:03}: cycles: 10 {'fg'[i % 2]} (/a)\n" for i in range(100)))
    assert [row["margin_percent"] for row in dwell.report("s.txt")["rows"]] == [9.8, 9.8]
    with viewing(dwell, "s.txt") as view:
        assert view.ask("timeline", steps=2)["lanes"][0]["states"] == {"running": [1000, 1000]}


def test_deep_copy_after_a_spreadsheet_or_an_editor(dwell):
    text = (SAMPLES / "deep-copy.txt").read_text("utf-8")
    rows = [line.split("\t") for line in text.splitlines()]
    quoted = "".join("\t".join(f'"{cell}"' for cell in [*row, "seen"]) + "\n" for row in rows)
    assert stacks(dwell, "-", input=quoted) == EXPECTED["deep-copy.txt"]
    partial = "\n".join("\t".join(row) for row in rows[:3])
    assert "add up to 17% of the top rows'" in dwell.info("-", input=partial)["notes"][0]
    assert "tabs between" in refusal(dwell, "\n".join(",".join(row) for row in rows))


def test_xctrace_has_states_and_lines(dwell):
    path = SAMPLES / "xctrace.xml"
    assert dwell.report(path, "--state", "blocked")["total"] == 3_000_000
    assert ("/src/Grid.swift", 12) in {
        (row["file"], row["line"]) for row in dwell.report(path)["rows"]}
    assert dwell.report(path, "--process", "My App", "--thread", "Main Thread")["samples"] == 4
    text = path.read_text("utf-8")
    cut = dwell.info("-", input=text[:text.index('<thread-state id="15"') + 5])
    assert cut["samples"] == 2 and "cut short at line 6" in cut["notes"][0]
    assert "line 5: ref=\"99\"" in refusal(dwell, text.replace('ref="8"', 'ref="99"'))


def test_pprof_keeps_units_inlines_and_threads(dwell):
    main, inlined = (("main", 3),), (("add", 20), ("sum", 11))
    data = pprof([("samples", "count"), ("cpu", "microseconds")],
                 [((inlined, main), (30, 300), {"thread": "io", "tid": 5}),
                  ((main,), (10, 100), {})], more=[(12, 10)])
    for wrapped in (data, gzip.compress(data), gzip.compress(gzip.compress(data))):
        assert stacks(dwell, "-", **piped(wrapped)) == {
            ("main", "sum", "add"): 300_000, ("main",): 100_000}
    report = dwell.report("-", **piped(data))
    assert (report["metric"], report["unit"], report["samples"]) == ("cpu", "ns", 40)
    assert {row["line"]: row["margin_percent"] for row in report["rows"]}[20] == 13.4192
    assert dwell.report("-", "--thread", "io", "--metric", "samples", **piped(data))["total"] == 30
    assert "cut short or damaged" in refusal(dwell, data[:-5])


def test_pprof_with_wall_clock_time_is_not_said_to_lack_it(dwell):
    data = piped(pprof([("wall", "nanoseconds")], [(((("a", 1),),), (5000,), {})]))
    report = dwell.run("report", "-", **data).stdout
    assert "us wall" in report and "The file has no timeline, " in report
    assert "wall-clock" not in dwell.run("info", "-", **data).stdout
    refusal = dwell.run("report", "-", "--metric", "time", status=1, **data).stderr
    assert "has no metric time; --metric takes wall" in refusal


def test_pprof_says_what_it_leaves_out(dwell):
    data = pprof([("space", "bytes")], [(((("a", 1),),), (5,), {}), (((("b", 1),),), (-2,), {})])
    info = dwell.info("-", **piped(data))
    assert "margins" in info["lacks"] and "Negative values were left out, 1" in info["notes"][0]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", [PerfData.as_file, PerfData.as_pipe])
def test_perf_data_is_replayed_in_order_of_time(dwell, order, form):
    data = PerfData(events=[(1, 0), (1, 2)], order=order)
    data.sample(7, 50, 100, 0x1010, 0x1101)
    data.sample(8, 55, 400, 0x1010)
    data.sample(7, 70, 200, 0x1020)
    data.sample(7, 80, 3, 0x9000, event=1)
    data.name(7, "my app", 10)
    data.map(7, 0x1000, "/gone/first.so", 20)
    data.fork(8, 7, 30)
    data.map(7, 0x1000, "/gone/second.so", 60)
    data.lose(4, 75)
    given = piped(form(data))
    assert stacks(dwell, "-", **given) == {
        ("first.so+0x100", "first.so+0x10"): 100, ("first.so+0x10",): 400,
        ("second.so+0x20",): 200}
    assert stacks(dwell, "-", "--metric", "page-faults", **given) == {("[unknown]",): 3}
    report = dwell.report("-", "--process", "my app", **given)
    assert (report["metric"], report["total"], report["lost"]) == ("cpu-clock", 700, 4)
    assert "cut short" in dwell.info("-", **piped(form(data)[:-9]))["notes"][0]


def test_lbr_call_stacks(dwell):
    data = PerfData(has_calls=True)
    data.map(7, 0x1000, "/gone/a.so", 20)
    data.sample(7, 50, 100, 0x1310, calls=[(0x1220, 0x1300), (0x1130, 0x1200)])
    assert stacks(dwell, "-", **piped(data.as_pipe())) == {
        ("a.so+0x130", "a.so+0x220", "a.so+0x310"): 100}


@pytest.mark.parametrize("data, words", [
    (b"PERFFILE" + bytes(100), "perf.data of version 1"),
    (bytes(8) + b"\3" + bytes(40), "gperftools"),
    (b"gmon\1" + bytes(15), "--binary PATH"),
    (b"Dear reader,\nthis is no profile.\nIt is page 1\nof a letter.\n", "not a dwell profile"),
    (b'{"nodes": []}', "JSON"),
    (b"<?xml version='1.0'?><trace-toc/>", "table of contents"),
    (gzip.compress(b"a;b 1\n" * 99)[:-9], "cut short"),
    (b"a;b 9000000000000000000\na;c 9000000000000000000\n", "past the limit"),
    (b"a;b 99999999999999999999\n", "not a dwell profile"),
    (b"<!DOCTYPE a [<!ENTITY b 'c'>]><trace-query-result/>", "DOCTYPE"),
    (b"<trace-query-result>" + b"<a>" * 64, "nested over 64 deep"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_cannot_be_read_is_named(dwell, data, words):
    assert words in refusal(dwell, data)


def test_input_past_a_limit_is_refused(dwell, folder):
    assert "over 1000000 frames deep" in refusal(dwell, "a;" * 1_000_001 + "b 1\n")
    assert "line 2: a name is over 1 MiB" in refusal(dwell, "a;b 1\n" + "x" * 2**20 + "y 1\n")
    packer = zlib.compressobj(wbits=31)
    piece = packer.compress(b"a;b 1\n\n\n" * 2**20) + packer.flush()
    (folder / "bomb.gz").write_bytes(piece * 1024)
    assert "over 500 times its size" in dwell.run("report", "bomb.gz", status=1).stderr
    assert "cannot read /dev/zero" in dwell.run("report", "/dev/zero", status=1).stderr


def test_a_bomb_in_perfs_own_packing_is_refused(dwell):
    # A zstd frame whose blocks each repeat the byte 8 for 128 KiB. That reads as ignorable records.
    block = (131072 << 3 | 2).to_bytes(3, "little") + b"\x08"
    frame = b"\x28\xb5\x2f\xfd\x00\x38" + block * 9000
    data = PerfData()
    data.records.append(data.record(81, 0, frame))
    assert "over 5000 times its size" in refusal(dwell, data.as_pipe())


def test_unlike_metrics_are_not_compared(dwell):
    assert "measures count and the other cpu-clock" in dwell.run(
        "diff", FOLDED, SCRIPT, status=1).stderr


def test_a_small_change_in_a_count_is_noise(dwell, folder):
    (folder / "a").write_text("main;few 3\nmain;many 1000\n")
    (folder / "b").write_text("main;few 7\nmain;many 3000\n")
    rows = dwell.json("diff", "a", "b")["rows"]
    assert {row["name"] for row in rows if row["significant"]} == {"main", "many"}


def test_folded_export_and_import_keeps_every_total(dwell):
    recorded = FIXTURES / "version-1.dwell"
    dwell.run("export", recorded, "--format", "folded", "-o", "out.folded")
    assert stacks(dwell, "out.folded") == dwell.folded("out.folded") == dwell.folded(recorded)
    assert dwell.report("out.folded")["total"] * 1000 == dwell.report(recorded)["total"]
    assert "from folded stacks, and has no call" in dwell.run(
        "report", "out.folded", "--by", "call", status=1).stderr


def test_a_profile_of_our_own_streams_through_a_pipe(dwell):
    # Its first block is damaged, so a reader that streams answers while the pipe is still open.
    start = (FIXTURES / "version-1.dwell").read_bytes()[:64]
    with subprocess.Popen([BUILD / "dwell", "info", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as reader:
        reader.stdin.write(start[:20] + bytes(100))
        reader.stdin.flush()
        reader.wait(60)
        assert b"damaged" in reader.stdout.read()
    recorded = FIXTURES / "version-1.dwell"
    assert dwell.report("-", **piped(recorded.read_bytes())) == dwell.report(recorded)


def test_a_gzipped_profile_of_our_own_opens(dwell):
    recorded = FIXTURES / "version-1.dwell"
    packed = gzip.compress(recorded.read_bytes())
    assert dwell.report("-", **piped(packed)) == dwell.report(recorded)
