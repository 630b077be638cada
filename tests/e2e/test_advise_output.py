"""The thresholds, bounds, order and formats of dwell advise, on profiles with exact contents."""
import re

import pytest

from sketches import LIBC, START, screen, word, write_sketch
from view_support import viewing

SOURCE = "int main(void) {\n    work();\n    p = malloc(n);\n    fsync(journal);\n}\n"
MALLOC = "libc.so.6!malloc@malloc.c:1"
APP = f"""{LIBC}source app.c {word(SOURCE)}
300x1 user {START} main@app.c:2:1 work@app.c:20
200x1 user {START} main@app.c:3:1 {MALLOC}
100x5 file {START} main@app.c:4:1 libc.so.6!fsync@fsync.c:1
"""


def advice_of(dwell, *flags):
    return [(piece["rule"], piece["line"], piece["total_percent"], round(piece["max_speedup"], 4))
            for piece in dwell.json("advise", *flags)["advice"]]


def test_advice_is_ranked_by_its_bound(dwell, folder):
    write_sketch(folder, APP)
    assert advice_of(dwell) == [("small-io", 4, 50, 2), ("allocation", 3, 20, 1.25)]
    first = dwell.json("advise")["advice"][0]
    assert (first["name"], first["file"]) == ("main", "/src/app.c")
    assert first["message"] == f"{first['evidence']} {first['remedy']}"


def test_selectors_change_shares_but_hide_no_work_from_the_bound(dwell, folder):
    write_sketch(folder, APP)
    assert advice_of(dwell, "--to", "500ms") == [("allocation", 3, 40, 1.6667)]
    assert advice_of(dwell, "--state", "running") == [("allocation", 3, 40, 1.25)]
    assert advice_of(dwell, "--ignore", "malloc") == [("small-io", 4, 62.5, 2)]
    assert advice_of(dwell, "--hide-system") == advice_of(dwell)


def test_the_bound_is_for_the_lines_own_threads(dwell, folder):
    write_sketch(folder, f"{APP}thread 101 other\n1000x1 user {START} other@app.c:30\n")
    assert advice_of(dwell) == [("small-io", 4, 25, 2), ("allocation", 3, 10, 1.25)]


@pytest.mark.parametrize("rest, allocating, expected", [
    ("980x1", "20x1", False), ("979x1", "21x1", True), ("10x10", "10x10", False),
])
def test_a_line_needs_over_two_percent_and_enough_samples(dwell, folder, rest, allocating,
                                                          expected):
    write_sketch(folder, f"{LIBC}{rest} user main@app.c:2\n{allocating} user main@app.c:3 {MALLOC}")
    assert bool(advice_of(dwell)) == expected


def test_a_line_that_is_everything_has_a_finite_bound(dwell, folder):
    write_sketch(folder, f"{LIBC}500x1 user main@app.c:3 {MALLOC}")
    assert advice_of(dwell) == [("allocation", 3, 100, 1e6)]
    (piece,) = dwell.json("advise")["advice"]
    assert piece["speedup_limit"] is None and "the samples set no bound" in piece["gain"]
    assert piece["bound"] is None


@pytest.mark.parametrize("rest, exact", [(2, 0.1486), (3, 0.4360), (10, 4.130), (100, 78.22)])
def test_the_limit_covers_the_sampling_error_of_what_is_left(dwell, folder, rest, exact):
    """`exact` is the least Poisson mean that gives `rest` samples or more one time in a hundred."""
    write_sketch(folder, f"{LIBC}{rest}x1 user main@app.c:2\n"
                         f"{2000 - rest}x1 user main@app.c:3 {MALLOC}")
    (piece,) = dwell.json("advise")["advice"]
    assert piece["max_speedup"] == pytest.approx(1 / (1 - piece["total_percent"] / 100))
    assert piece["speedup_limit"] >= 2000 / exact
    assert rest < 10 or piece["speedup_limit"] < 1.2 * 2000 / exact


def test_memory_that_another_function_frees_is_in_the_bound(dwell, folder):
    write_sketch(folder, f"""{LIBC}500x1 user main@app.c:2
300x1 user main@app.c:3 build@app.c:12 {MALLOC}
200x1 user main@app.c:4 destroy@app.c:22 libc.so.6!free@malloc.c:2
""")
    assert advice_of(dwell) == [("allocation", 12, 50, 2), ("allocation", 22, 50, 2)]
    assert dwell.json("advise")["advice"][0]["gain"].startswith(
        "50.0% of the time is in the lines that allocate and free (30.0% in the line alone).")


def test_a_selection_does_not_make_a_small_part_look_like_the_cause(dwell, folder):
    write_sketch(folder, f"{LIBC}900x1 user main@app.c:3 work@app.c:20\n"
                         f"100x1 user main@app.c:3 {MALLOC}")
    assert not advice_of(dwell, "--focus", "malloc")


def test_cost_in_headers_and_wrappers_goes_to_the_users_line(dwell, folder):
    header = "grow@/usr/include/c++/12/vector:5"
    write_sketch(folder, f"""{LIBC}
300x1 user main@app.c:2 first@app.c:12+{header} {MALLOC}
200x1 user main@app.c:3 second@app.c:22 xmalloc@util.c:7 {MALLOC}
100x1 user main@app.c:4 third@app.c:32 xmalloc@util.c:7 {MALLOC}
390x1 user main@app.c:5 fourth@app.c:42+{header}
10x1 user main@app.c:5 fourth@app.c:42+{header} {MALLOC}
""")
    assert [line for _, line, _, _ in advice_of(dwell)] == [12, 22, 32]


def test_waiting_on_a_condition_is_not_contention(dwell, folder):
    def sketch(call):
        return f"""{LIBC}100x1 user main@app.c:2
100x1 lock main@app.c:3 libc.so.6!{call}@lock.c:1 libc.so.6!__lll_lock_wait@lock.c:9"""

    write_sketch(folder, sketch("pthread_mutex_lock"))
    assert advice_of(dwell) == [("contention", 3, 50, 2)]
    write_sketch(folder, sketch("pthread_cond_wait"))
    assert not advice_of(dwell)


def test_text(dwell, folder):
    write_sketch(folder, APP)
    lines = dwell.run("advise", env=screen(200)).stdout.splitlines()
    assert lines[:3] == ["1. small-io at app.c:4 in main", "   fsync(journal);",
                         "   Seen  50.0% of the time is in fsync, which is called again and again."]
    assert re.fullmatch(r"   Gain  50\.0% of the time is in this line\. Its thread could be at "
                        r"most 2\.0× as fast, or 2\.\d× allowing for sampling error\.", lines[4])
    assert "no machine code" in lines[-1]


def test_quickfix_has_one_safe_line_for_each_piece(dwell, folder):
    name = word("a\n\x1b[2Jb.c")
    write_sketch(folder, APP.replace("main@app.c:3", f"main@{name}:3"))
    lines = dwell.run("advise", "--format", "quickfix").stdout.splitlines()
    assert [line.split(": ")[0] for line in lines] == ["/src/app.c:4", r"/src/a\n\x1b[2Jb.c:3"]
    assert lines[0].endswith("[small-io]")


def test_having_no_advice_is_said_and_is_no_failure(dwell, folder):
    write_sketch(folder, "500x1 user main@app.c:2")
    assert dwell.run("advise").stdout.startswith("No advice")
    assert dwell.run("advise", "--format", "quickfix").stdout == ""
    assert dwell.json("advise", "--thread", "absent")["advice"] == []


def test_another_metric_is_refused(dwell, folder):
    write_sketch(folder, f"{APP}event page-faults 1 10 main@app.c:3\n")
    assert "leave out --metric" in dwell.run("advise", "--metric", "page-faults", status=2).stderr


def test_the_route_gives_what_the_command_does(dwell, folder):
    write_sketch(folder, APP)
    expected = dwell.json("advise", "--from", "10%")["advice"]
    with viewing(dwell) as view:
        pieces = view.ask("advice", from_="10%")["advice"]
        assert [{key: piece[key] for key in expected[0]} for piece in pieces] == expected
        assert pieces[0]["source"] == "    fsync(journal);"
        assert len(view.ask("advice", file=pieces[0]["file_id"])["advice"]) == 2
        assert not view.ask("advice", file=pieces[0]["file_id"] + 1)["advice"]
