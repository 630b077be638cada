"""The routes of `dwell view`, on profiles with exact contents."""
import random

import pytest

from sketches import APP, APP_SOURCE, LIBC, word, write_sketch
from view_support import viewing

MS = 1_000_000
RECURSIVE = """
10x1 user main@a.c:1 even@a.c:2 odd@a.c:3 even@a.c:2 odd@a.c:4 leaf@a.c:5
5x1 user main@a.c:1 even@a.c:2 even@a.c:6
"""


@pytest.fixture(scope="module")
def app(module_dwell):
    write_sketch(module_dwell.folder, f"{APP}mark 250 {word('<script>')}\n")
    with viewing(module_dwell) as view:
        yield view


def options_of(parameters):
    return [f"--{name}" + (f"={value}" if value else "") for name, value in parameters.items()]


def nodes_of(answer, *members):
    return [(node["depth"], answer["frames"][node["frame"]]["name"],
             *(node[member] // MS for member in members)) for node in answer["nodes"]]


def totals(rows):
    return [(row["name"], row["line"], row["total"] // MS) for row in rows]


@pytest.mark.parametrize("parameters", [
    {}, {"by": "function", "sort": "self", "from": "150ms", "to": "90%"},
    {"by": "thread", "state": "all"}, {"by": "wait"}, {"by": "module", "ignore": "crunch"},
    {"by": "file", "focus": "mem*", "thread": "100"}, {"hide-system": "", "from": "<script>"}])
def test_a_table_has_the_numbers_of_a_report(module_dwell, app, parameters):
    report = module_dwell.report(*options_of(parameters))
    answer = app.ask("table", **parameters)
    rows = report.pop("rows")
    assert report.items() <= answer.items()
    assert 0 < len(rows) == len(answer["rows"]) == answer["row_count"]
    assert all(row.items() <= served.items() for row, served in zip(rows, answer["rows"]))


def test_a_table_is_searched_folded_and_paged(app):
    own = app.ask("table", own=1)["rows"]
    assert own[0]["source"] == "    crunch();" and {row["module"] for row in own} == {"app"}
    page = app.ask("table", own=1, offset=1, limit=2)
    assert page["rows"] == own[1:3] and page["row_count"] == len(own)
    assert totals(app.ask("table", by="function", search="SLEEP")["rows"]) == [
        ("usleep", None, 300), ("nanosleep", None, 300)]
    folded = app.ask("table", fold=1)["rows"]
    assert folded[0]["own"] and any(row["first"]["name"] == "usleep" and row["folded"] == 2
                                    for row in folded)


def test_system_code_is_charged_to_its_callers(module_dwell):
    rows = module_dwell.report("--hide-system", "--sort", "self", "--state", "all")["rows"]
    assert [(row["name"], row["line"], row["self"] // MS) for row in rows] == [
        ("pthread_cond_wait", 10, 1000), ("crunch", 5, 400), ("main", 10, 300), ("main", 11, 200),
        ("crunch", 4, 100), ("main", 9, 0)]


@pytest.mark.parametrize("naming, place", [("symbols", ""), ("lines", "@hooks.c:7")])
def test_the_counting_runtime_is_system_code(dwell, folder, naming, place):
    write_sketch(folder, f"""image [dwell] {naming}
300x1 user main@app.c:2 [dwell]!dwell_count_entry{place}
300x1 user main@app.c:3 [dwell]!dwell_count_entry{place}
400x1 user main@app.c:4
""")
    assert "Without app.c:4," in dwell.run("report").stdout
    assert {row["name"] for row in dwell.report("--hide-system")["rows"]} == {"main"}
    with viewing(dwell) as view:
        assert [row["line"] for row in view.ask("table", own=1)["rows"]] == [4, 2, 3]


def test_a_function_has_callers_and_callees(module_dwell, app):
    main = app.ask("function", name="main")
    assert [row["name"] for row in main["callers"]] == ["start_main"]
    assert [(row["name"], totals(row["sites"])) for row in main["callees"]] == [
        ("crunch", [("main", 9, 500)]), ("usleep", [("main", 10, 300)]),
        ("memcpy", [("main", 11, 200)])]
    crunch = main["callees"][0]["function_id"]
    assert app.ask("function", function=crunch, **{"from": "0.9"})["function"]["total"] == 0
    assert app.ask("summary", focus_function=crunch)["total"] == 500 * MS
    assert totals(module_dwell.report("--callers", "*sleep")["rows"]) == [
        ("main", 10, 300), ("usleep", 31, 300)]
    assert "crunch" in module_dwell.run("report", "--callees", "main").stdout
    assert "nothing" in module_dwell.run("report", "--callers", "nobody").stderr


def test_a_tree_is_pruned_and_expands(app):
    top = app.ask("tree", limit=4)
    assert nodes_of(top, "total", "more")[2:] == [(2, "main", 1000, 500), (3, "crunch", 500, 0)]
    path = ",".join(str(frame["key"]) for frame in top["frames"][:3])
    below = app.ask("flame", path=path, limit=3, search="SLEEP")
    assert nodes_of(below, "total", "waiting") == [
        (3, "crunch", 500, 0), (3, "usleep", 300, 300), (4, "nanosleep", 300, 300)]
    assert (len(below["ancestors"]), below["more"], below["matched"]) == (3, 200 * MS, 300 * MS)
    leaves = app.ask("tree", inverted=1, limit=1)
    callers = app.ask("tree", inverted=1, path=leaves["frames"][0]["key"])
    assert nodes_of(callers, "total") == [(1, "main", 500), (2, "start_main", 500),
                                          (3, "_start", 500)]


def test_recursion_folds_as_asked(dwell, folder):
    write_sketch(folder, RECURSIVE)
    with viewing(dwell) as view:
        assert nodes_of(view.ask("tree", recursion="all"), "total", "self") == [
            (0, "main", 15, 0), (1, "even", 15, 5), (2, "odd", 10, 0), (3, "leaf", 10, 10)]
        assert [len(view.ask("tree", recursion=which)["nodes"])
                for which in ("direct", "keep")] == [6, 7]
        assert [(row["name"], row["total"] // MS) for row
                in view.ask("function", name="even")["callees"]] == [("odd", 10), ("even", 5)]
    even = dwell.report("--tree", "--by", "function", "--recursion", "all")["rows"][0]["children"]
    assert [child["name"] for child in even[0]["children"][0]["children"]] == ["leaf"]


def test_waits_are_charged_to_own_lines(app):
    reasons = app.ask("waits", state="all")["reasons"]
    assert [(each["name"], totals(each["lines"]), each["lines"][0]["through"])
            for each in reasons] == [("lock", [("pthread_cond_wait", 10, 1000)], None),
                                     ("sleep", [("main", 10, 300)], "usleep")]


def test_source_has_shares_calls_and_callers(app):
    source = app.ask("source", function=app.ask("function", name="main")["function"]["function_id"])
    assert (source["text"], source["origin"]) == (APP_SOURCE.splitlines(), "profile")
    assert [(row["line"], row["total"] // MS, [call["name"] for call in row["calls"]])
            for row in source["lines"]] == [(4, 100, []), (5, 400, []), (9, 500, ["crunch"]),
                                            (10, 300, ["usleep"]), (11, 200, ["memcpy"])]
    assert totals(source["functions"][0]["callers"]) == [("main", 9, 500)]
    assert app.ask("source", file=source["file_id"], offset=8, limit=1)["text"] == ["    crunch();"]
    absent = app.ask("source", file=app.ask("function", name="usleep")["function"]["file_id"])
    assert absent["origin"] is None and "--source-map" in absent["caveat"]


def test_the_timeline_has_lanes_states_marks_and_stacks(app):
    process, = app.ask("threads")["processes"]
    assert [(each["lane"], each["parked"]) for each in process["threads"]] == [("t0", False),
                                                                               ("t1", True)]
    assert app.ask("threads", offset=1)["processes"][0]["threads"] == process["threads"][1:]
    busy = {"running": [1000, 1000, 0, 600], "system": [0, 0, 0, 200], "sleep": [0, 0, 1000, 200]}
    idle = {"idle": [1000] * 4}
    lanes = app.ask("timeline", steps=4, lanes="all,t0,k0,p0")["lanes"]
    assert [lane["states"] for lane in lanes] == [busy | idle, busy, idle, busy | idle]
    assert app.ask("timeline", steps=2, focus="crunch")["lanes"][0]["states"] == {
        "running": [1000, 0]}
    tracks = app.ask("tracks", steps=4)
    assert tracks["tracks"][0]["values"] == [1, 1, 0, 0.8]
    assert tracks["marks"] == [{"time_ns": 250 * MS, "text": "<script>", "run": 0}]
    sample = app.ask("stack", lane="all", at="0.6", limit=2)["sample"]
    assert (sample["lane"], sample["state"], sample["depth"]) == ("t0", "sleep", 5)
    assert [frame["name"] for frame in sample["frames"]] == ["nanosleep", "usleep"]
    assert app.ask("stack", lane="k0", at="0.6")["sample"]["idle"]
    assert app.ask("summary", pick="k0", state="all")["states"] == {"lock": 1000 * MS}
    assert "idle" in app.ask("summary", pick="k0")["empty"]


def test_pauses_and_caveats_show(dwell, folder):
    write_sketch(folder, "100x1 user f\npause 100\nresume 300\nat 300\n100x1 user f\nnote Hm.\n")
    with viewing(dwell) as view:
        tracks, summary = view.ask("tracks", steps=4), view.ask("summary")
    assert tracks["pauses"] == [{"start_ns": 100 * MS, "end_ns": 300 * MS, "run": 0}]
    assert tracks["tracks"][0]["values"] == [1, None, None, 1]
    assert (summary["paused_ns"], summary["caveats"]) == (200 * MS, ["Hm."])


def test_two_profiles_are_compared(dwell, folder):
    write_sketch(folder, "500x1 user main gone\n500x1 user main kept").rename(folder / "before")
    write_sketch(folder, "300x1 user main new\n500x1 user main kept")
    expected = dwell.json("diff", "before", "profile.dwell", "--by", "function")
    with viewing(dwell, "before", "profile.dwell") as view:
        rows = view.ask("diff", by="function")["rows"]
        assert len(rows) == 4
        assert all(row.items() <= served.items() for row, served in zip(expected["rows"], rows))
        flame = view.ask("diff-flame")
        assert nodes_of(flame, "before", "after") == [
            (0, "main", 1000, 800), (1, "kept", 500, 500), (1, "gone", 500, 0), (1, "new", 0, 300)]
        assert [node["significant"] for node in flame["nodes"][1:]] == [False, True, True]
        gone = view.ask("diff-flame", inverted=1, path=flame["frames"][2]["key"])
        assert nodes_of(gone, "before", "after") == [(1, "main", 500, 0)]
        assert view.ask("diff-flame", limit=2)["nodes"][0]["more"]
        assert view.ask("summary", side="before")["total"] == 1000 * MS


def test_a_comparison_has_the_warnings_of_the_text_and_counts_beyond_its_limit(dwell, folder):
    write_sketch(folder, "500x1 user main gone\n500x1 runnable main kept").rename(folder / "before")
    write_sketch(folder, "500x1 user main new\n500x1 runnable main kept\nunfinished")
    text = dwell.run("diff", "before", "profile.dwell").stdout
    with viewing(dwell, "before", "profile.dwell") as view:
        diff = view.ask("diff", by="function", limit=1)
    assert diff["significant_count"] == 2
    assert diff["caveats"] == [line[2:] for line in text.splitlines() if line.startswith("! ")]
    assert diff["caveats"][0].startswith("A run after may not have done all its work")


@pytest.mark.parametrize("route, query, status, cause", [
    ("table", "frmo=1", 400, "frmo"), ("table", "by=colour", 400, "colour"),
    ("table", "from=2&to=1", 400, "swap"), ("table", "from=soon", 400, "soon"),
    ("table", "to=5%", 400, "%25"), ("table", "limit=99999999", 400, "whole number"),
    ("table", "metric=heat", 400, "heat"), ("tree", "path=1,x", 400, "path"),
    ("source", "file=/etc/passwd", 400, "id"), ("source", "file=999", 404, "999"),
    ("timeline", "lanes=t99", 404, "t99"), ("stack", "lane=t0", 400, "at="),
    ("nothing", "", 404, "nothing"), ("diff", "", 409, "BEFORE"), ("stop", "", 405, "POST")])
def test_a_wrong_request_is_explained(app, route, query, status, cause):
    assert cause in app.ask(route, query, status=status)["error"]


def test_a_large_selection_equals_the_sum_of_its_small_parts(dwell, folder):
    """Many samples are summed in another way than a few."""
    chance = random.Random(1)
    states = ["user", "system,placed", "runnable,derived", "sleep,exact", "lock", "terminal"]
    write_sketch(folder, LIBC + "".join(
        f"thread {101 + thread} w\n" + "".join(
            f"{chance.randint(1, 9)} {chance.choice(states)} main f{chance.randrange(4)}\n"
            for _ in range(1000)) for thread in range(3)))

    def figures(**selectors):
        answer = view.ask("table", by="function", **selectors)
        found = {name: answer[name] for name in ("total", "idle", "samples")}
        for row in answer["rows"]:
            found |= {(row["name"], state): time for state, time in row["states"].items()}
            found[row["name"]] = row["samples"]
        return found

    with viewing(dwell) as view:
        for selectors in ({}, {"state": "blocked"}, {"state": "running", "ignore": "f1"}):
            whole = figures(from_="3%", **selectors)
            parts = [figures(from_=f"{max(start, 3)}%", to=f"{start + 10}%", **selectors)
                     for start in range(0, 100, 10)]
            assert whole == {key: sum(part.get(key, 0) for part in parts) for key in whole}
