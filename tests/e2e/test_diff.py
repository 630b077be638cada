"""dwell diff on profiles with exact contents, and on recordings."""
import csv
import io

import pytest

from sketches import APP, screen, word, write_sketch
from support import compile_text

MS = 1_000_000
SOURCE = """static void load(void) {
    read_header(file);
    step();
    read_body(file);
}

static void solve(void) {
    step();
    sweep(grid, 100);
    check_result(grid);
}
"""


def sketch(lines, source=SOURCE, file="app.c"):
    """`lines` maps `function:line` to its samples."""
    text = f"source {file} {word(source)}\n" if source else ""
    for place, samples in lines.items():
        name, line = place.split(":")
        text += f"{samples}x1 user {name}@{file}:{line}\n"
    return text


def compare(dwell, before, after, *options):
    write_sketch(dwell.folder, before).rename(dwell.folder / "profile.dwell.old")
    write_sketch(dwell.folder, after)
    return dwell.json("diff", *options)


def moves(diff):
    return {(row["before_line"], row["line"], row["edit"]):
            (row["before"] // MS, row["after"] // MS) for row in diff["rows"]}


def marked(diff):
    return {row["line"] or row["name"] for row in diff["rows"] if row["significant"]}


def test_times_are_absolute_and_only_the_real_change_is_marked(dwell):
    diff = compare(dwell, sketch({"load:2": 1000, "solve:9": 1000, "solve:10": 4}),
                   sketch({"load:2": 700, "solve:9": 1040}))
    assert moves(diff) == {(2, 2, "kept"): (1000, 700), (9, 9, "kept"): (1000, 1040),
                           (10, 10, "kept"): (4, 0)}
    assert marked(diff) == {2}
    assert diff["speedup"] == pytest.approx(2004 / 1740, rel=1e-5)
    assert dwell.json("diff", "--focus", "load")["speedup"] == pytest.approx(1 / 0.7, rel=1e-5)
    assert not marked(dwell.json("diff", "--noise", "30"))


def visited(running, queued, measured):
    """A region, with the milliseconds that its samples have and those that the program measured."""
    return f"""region request
{running}x1 user serve@app.c:2
{queued}x1 runnable serve@app.c:2
visit request 0 {measured}
region
100x1 user main@app.c:9
"""


def sampled(running, queued):
    """The same, with an idle wait in the region, so that its total is not the measured one."""
    return visited(running, queued, running + queued) + f"""thread 101 parked
region request
{running + queued + 100} lock,exact park@app.c:20
visit request 0 {running + queued + 100}
"""


@pytest.mark.parametrize("before", [sampled(1000, 200), visited(1000, 200, 1190)],
                         ids=["sampled", "measured"])
def test_a_measured_region_that_waited_for_a_cpu_has_the_margin_of_its_samples(dwell, before):
    (row,) = compare(dwell, before, visited(2000, 400, 2410), "--by", "region")["rows"]
    assert row["after"] == 2410 * MS and row["significant"]
    (twin,) = [each for each in dwell.json("diff", "--by", "function")["rows"]
               if each["name"] == "serve"]
    assert row["margin"] == pytest.approx(twin["margin"], rel=0.1)


def test_a_measured_region_does_not_change_by_waiting_for_a_cpu(dwell):
    for after in visited(1020, 1000, 2020), visited(10, 1000, 990):
        (row,) = compare(dwell, visited(1000, 20, 1020), after, "--by", "region")["rows"]
        assert not row["significant"] and row["margin"] < 2000 * MS


def test_the_scatter_of_a_sampled_region_is_that_of_its_samples(dwell):
    margins = set()
    for measured in 1200, 1290:
        runs = sampled(1000, 200) + "run app\n" + visited(1000, 200, measured)
        margins.add(compare(dwell, runs, runs, "--by", "region")["rows"][0]["margin"])
    assert len(margins) == 1


@pytest.mark.parametrize("by", ["line", "function", "file", "module", "thread", "process", "wait"])
def test_a_profile_does_not_differ_from_itself(dwell, by):
    diff = compare(dwell, APP, APP, "--by", by, "--state", "all")
    assert sorted(row["before"] for row in diff["rows"]) == \
        sorted(row["total"] for row in dwell.report("--by", by, "--state", "all")["rows"])
    assert all(row["before"] == row["after"] for row in diff["rows"]) and not marked(diff)
    assert "No row changed" in dwell.run("diff", "--by", by).stdout


@pytest.mark.parametrize("file", ["app.c", "/elsewhere/app.c", "renamed.c"])
def test_lines_are_followed_across_edits(dwell, file):
    edited = ("// New.\nstatic void solve(void) {\n\tstep();\n\tprepare();\n\tsweep(grid, 10);\n"
              "\tcheck_result(grid);\n}\n\nstatic void load(void) {\r\n  step();\r\n"
              "  read_body( file );\r\n}\n")
    diff = compare(dwell, sketch({"load:2": 2, "load:3": 3, "load:4": 4, "solve:8": 8,
                                  "solve:9": 9}),
                   sketch({"solve:3": 8, "solve:4": 1, "solve:5": 9, "solve:6": 6, "load:10": 3,
                           "load:11": 4}, edited, file))
    assert moves(diff) == {(2, 2, "removed"): (2, 0), (3, 10, "kept"): (3, 3),
                           (4, 11, "kept"): (4, 4), (8, 3, "kept"): (8, 8),
                           (None, 4, "added"): (0, 1), (9, 5, "edited"): (9, 9),
                           (10, 6, "kept"): (0, 6)}


def test_a_function_is_followed_to_another_file(dwell):
    load, solve = SOURCE.split("\n\n")
    diff = compare(dwell, sketch({"load:3": 3, "solve:9": 9}),
                   sketch({"load:3": 3}, load) + sketch({"solve:3": 9}, solve, "solve.c"))
    assert moves(diff) == {(3, 3, "kept"): (3, 3), (9, 3, "kept"): (9, 9)}


def test_different_numbers_of_runs_are_compared_per_run(dwell):
    one = sketch({"load:2": 500})
    diff = compare(dwell, "run app\n".join([one] * 3), one)
    assert diff["per_run"] and moves(diff) == {(2, 2, "kept"): (500, 500)}
    assert diff["speedup"] == 1
    assert "per run" in dwell.run("diff").stdout


def test_repeated_runs_show_how_much_an_exact_wait_varies(dwell):
    def runs(*times):
        return "run app\n".join(f"{time} socket,exact ask@app.c:2\n" for time in times)
    assert not marked(compare(dwell, runs(1000), runs(930)))
    assert marked(compare(dwell, runs(1000), runs(700)))
    assert marked(compare(dwell, runs(*[1000, 1004] * 4), runs(*[900, 903] * 4)))
    assert not marked(compare(dwell, runs(400, 1600, 1000), runs(300, 1200, 600)))


def test_a_busy_machine_is_no_regression(dwell):
    work = sketch({"load:2": 1000})
    diff = compare(dwell, work, work + "900x1 runnable,derived load@app.c:2\n")
    assert not marked(diff) and not diff["significant"]
    assert "Waiting for a CPU" in dwell.run("diff").stdout


def loaded(running, waiting, source=SOURCE):
    return sketch({"solve:9": running}, source) + f"{waiting}x1 runnable,derived solve@app.c:9\n"


@pytest.mark.parametrize("before, after, is_marked", [
    ((1000, 1), (600, 400), False),  # Work until a deadline, with less of the CPU.
    ((1000, 1), (800, 500), False),  # Some of each kind.
    ((1000, 1), (1150, 1100), False),  # Fixed work, on a shared core.
    ((1000, 1000), (700, 1), True), ((1000, 1000), (700, 700), True),
    ((1000, 1), (500, 200), True)])
def test_a_change_must_hold_with_and_without_the_waits_for_a_cpu(dwell, before, after, is_marked):
    assert bool(marked(compare(dwell, loaded(*before), loaded(*after)))) == is_marked


def test_scatter_in_the_waits_for_a_cpu_does_not_hide_a_change_in_work(dwell):
    def runs(running):
        return "run app\n".join(loaded(running, waiting) for waiting in (1, 100, 1, 100, 50))
    assert marked(compare(dwell, runs(1000), runs(880))) == {9}


def test_an_edit_that_load_may_hide_is_pointed_out(dwell):
    for source, is_told in (SOURCE.replace("100", "70"), True), (SOURCE, False):
        assert not marked(compare(dwell, loaded(1000, 1), loaded(700, 300, source)))
        assert ("1 edited line changed" in dwell.run("diff", env=screen(200)).stdout) == is_told


def test_an_edited_line_need_not_stand_out_among_the_others(dwell):
    def rows(edited, source):
        others = sketch({f"f:{line}": 200 for line in range(1, 60)}, None, "other.c")
        return sketch({"solve:9": edited}, source) + others
    assert marked(compare(dwell, rows(200, SOURCE), rows(140, SOURCE.replace("100", "70")))) == {9}
    assert not marked(compare(dwell, rows(200, SOURCE), rows(140, SOURCE)))


def test_time_that_was_only_booked_differently_is_no_change(dwell):
    def system(with_line, without):
        return (f"{with_line}x1 system main@app.c:3 [system]\n{without}x1 system [system]\n"
                + sketch({"load:2": 1000}))
    assert not marked(compare(dwell, system(600, 20), system(300, 320)))
    assert 3 in marked(compare(dwell, system(600, 20), system(300, 20)))
    waiter = "thread 101 waiter\n1000 pipe,exact wait@app.c:4\n"
    diff = compare(dwell, sketch({"load:2": 900}) + waiter, sketch({"load:2": 400}) + waiter)
    assert moves(diff)[4, 4, "kept"] == (100, 600) and marked(diff) == {2}


def test_among_many_rows_one_must_stand_out_further(dwell):
    def rows(count, first):
        return sketch({f"f:{line}": first if line == 1 else 200 for line in range(1, count)}, None)
    assert marked(compare(dwell, rows(4, 200), rows(4, 140))) == {1}
    assert not marked(compare(dwell, rows(60, 200), rows(60, 140)))


def test_events(dwell):
    def faults(count):
        return APP + "".join(f"event page-faults {i} 10 main@app.c:9\n" for i in range(count))
    diff = compare(dwell, faults(400), faults(100), "--metric", "page-faults")
    assert [(row["before"], row["after"], row["significant"]) for row in diff["rows"]] == \
        [(4000, 1000, True)]
    write_sketch(dwell.folder)
    assert "no metric" in dwell.run("diff", "--metric", "page-faults", status=1).stderr


@pytest.mark.parametrize("columns", [40, 80, 140])
def test_text_fits_and_stays_text(dwell, columns):
    compare(dwell, sketch({"solve:9": 900, "%3dload:2": 500}),
            sketch({"solve:9": 100, "%3dload:2": 500}, SOURCE.replace("100", "\x1b[2J")))
    text = dwell.run("diff", env=screen(columns)).stdout
    assert max(map(len, text.splitlines())) <= columns and "\x1b" not in text
    assert "2.33 times as fast" in text and "-800 ms" in text and "was sweep" in text
    rows = list(csv.DictReader(io.StringIO(dwell.run("diff", "--format", "csv").stdout)))
    assert [(row["name"], row["change"], row["significant"]) for row in rows] == \
        [("solve", str(-800 * MS), "true"), ("'=load", "0", "false")]


def test_without_an_earlier_profile_it_says_what_to_do(dwell, folder):
    write_sketch(folder)
    assert "record twice" in dwell.run("diff", status=1).stderr


def test_a_fix_in_a_real_program(dwell, folder):
    source = ("#include <unistd.h>\nint main(void) {\n    usleep(500000);\n    usleep(400000);\n"
              "    return 0;\n}\n")
    for text in (source, "\n\n" + source.replace("500000", "100000")):
        dwell.record(compile_text(folder, "naps.c", text))
    rows = {row["line"]: row for row in dwell.json("diff")["rows"] if row["name"] == "main"}
    assert (rows[5]["before_line"], rows[5]["edit"], rows[5]["significant"]) == (3, "edited", True)
    assert (rows[6]["before_line"], rows[6]["edit"]) == (4, "kept")
