"""dwell advise on real recordings: each rule's slow and mended program, and other shapes."""
import functools
import itertools
import re

import pytest

from support import CASES, ROOT, compile_program, require

ADVICE = CASES / "advice"
RULES = sorted(path.stem for path in ADVICE.glob("*.c"))
SHAPES = re.findall(r"^SHAPE (\w+)", (ADVICE / "shapes.cpp").read_text(), re.MULTILINE)
USUAL_SHAPES = """sorting linked exponentials counting faulting erasing flushing yielding
    quiet_cache_misses quiet_recurrence quiet_short_strings quiet_large_reads""".split()
MORE = {name: path for path in sorted((ADVICE / "more").iterdir())
        for name in re.findall(r"^CASE (\w+)", path.read_text(), re.MULTILINE)}
USUAL_MORE = """dotting flagging spinning lone_flag watching staring selecting quiet_kahan
    quiet_long_documents""".split()
MILLISECONDS = 200
# A rule wants 16 samples of evidence, and how many fall in a short callee depends on the CPU.
DENSELY = ["-F", "5000"]
thorough = functools.partial(pytest.param, marks=pytest.mark.thorough)


def find_line(path, pattern):
    """The number of the only line that matches, and the match."""
    (found,) = [(number, match) for number, line in enumerate(path.read_text().splitlines(), 1)
                if (match := re.search(pattern, line))]
    return found


def advise(dwell, *command, flags=(), **options):
    dwell.record(*command, flags=flags, **{"user": True, **options})
    return dwell.json("advise")["advice"]


def build_pair(folder, rule, cc, mended):
    level = "-O0" if rule == "unoptimised" and not mended else "-O2"
    return compile_program(folder, ADVICE / f"{rule}.c", cc=f"{cc} -g {level} -fopenmp-simd",
                           flags="-DMENDED" * mended)


def check_first(advice, rule, path, line):
    assert advice, "there is no advice"
    first = advice[0]
    assert (first["rule"], first["file"], first["line"]) == (rule, str(path), line), advice
    assert first["total_percent"] > 2 and first["max_speedup"] > 1


def test_every_rule_has_a_pair():
    sources = (ROOT / "src" / "code").glob("rule_*.c")
    assert RULES == sorted(path.stem[len("rule_"):].replace("_", "-") for path in sources)


@pytest.mark.usefixtures("perf")
@pytest.mark.parametrize("cc", ["gcc", thorough("clang")])
@pytest.mark.parametrize("rule", RULES)
def test_the_slow_program_gets_the_advice_and_the_mended_one_does_not(dwell, folder, rule, cc):
    path = ADVICE / f"{rule}.c"
    slow = advise(dwell, build_pair(folder, rule, cc, False), MILLISECONDS)
    check_first(slow, rule, path, find_line(path, "advised")[0])
    mended = advise(dwell, build_pair(folder, rule, cc, True), MILLISECONDS)
    assert not {rule, "polling"} & {piece["rule"] for piece in mended}


@pytest.mark.thorough
@pytest.mark.parametrize("rule", RULES)
def test_advice_on_a_host_that_refuses_perf(dwell, folder, rule):
    path = ADVICE / f"{rule}.c"
    slow = advise(dwell, build_pair(folder, rule, "gcc", False), 2 * MILLISECONDS, no_perf=True)
    check_first(slow, rule, path, find_line(path, "advised")[0])


@functools.lru_cache(maxsize=None)
def build_shapes(folder, cc):
    return compile_program(folder, ADVICE / "shapes.cpp", cc=f"{cc} -g", name=cc.replace(" ", ""))


@pytest.mark.usefixtures("perf")
@pytest.mark.parametrize("cc", ["g++ -O2", thorough("clang++ -O2"), thorough("g++ -O3 -fno-plt"),
                                thorough("clang++ -O3 -fno-omit-frame-pointer")])
@pytest.mark.parametrize("shape", [name if name in USUAL_SHAPES else thorough(name)
                                   for name in SHAPES])
def test_other_shapes(dwell, module_folder, shape, cc):
    advice = advise(dwell, build_shapes(module_folder, cc), shape, MILLISECONDS, flags=DENSELY)
    if shape.startswith("quiet_"):
        assert not advice
        return
    line, expected = find_line(ADVICE / "shapes.cpp", rf"// {shape} ([\w-]+): (.*)")
    check_first(advice, expected[1], ADVICE / "shapes.cpp", line)
    assert re.search(expected[2], advice[0]["message"])


@functools.lru_cache(maxsize=None)
def build_more(folder, path, family, level):
    cc = family if path.suffix == ".c" else {"gcc": "g++", "clang": "clang++"}[family]
    return compile_program(folder, path, cc=f"{cc} -g {level} -rdynamic", flags="-lm -ldl",
                           name=f"{path.stem}-{family}{level}")


@pytest.mark.usefixtures("perf")
@pytest.mark.parametrize("case, family, level", [
    (case, *build) if case in USUAL_MORE and build == ("gcc", "-O3") else thorough(case, *build)
    for build in itertools.product(["gcc", "clang"], ["-O2", "-O3"]) for case in MORE])
def test_more_programs(dwell, module_folder, case, family, level):
    path = MORE[case]
    advice = advise(dwell, build_more(module_folder, path, family, level), case, MILLISECONDS,
                    flags=DENSELY)
    found = [(piece["rule"], piece["line"]) for piece in advice]
    if case.startswith("quiet_"):
        assert not found
        return
    line, expected = find_line(path, rf"// {case} (not )?([\w-]+)")
    if expected[1]:
        assert expected[2] not in dict(found)
    else:
        assert found == [(expected[2], line)]


@pytest.mark.usefixtures("perf")
def test_the_bound_takes_in_kernel_time_that_has_no_line(dwell, folder):
    (piece,) = advise(dwell, "env", "OTHER_SECONDS=0.001",
                      build_pair(folder, "small-io", "gcc", False), MILLISECONDS)
    rows = dwell.json("report", "--by", "line")["rows"]
    unplaced = [row["total"] for row in rows if row["name"] == "main" and not row["line"]]
    (line,) = [row["total"] for row in rows if (row["name"], row["line"]) == ("round_of_work", 9)]
    assert piece["total"] >= line + sum(unplaced)


@pytest.mark.alone
def test_a_poller_that_is_idle_gets_advice_that_promises_little(dwell, module_folder):
    program = build_more(module_folder, MORE["watching"], "gcc", "-O3")
    (piece,) = advise(dwell, program, "watching", 1)
    assert (piece["rule"], piece["idle"]) == ("polling", True)
    assert "at most one sleep of delay" in piece["gain"] and "as fast" not in piece["gain"]


@pytest.mark.usefixtures("perf")
def test_a_selection_hides_no_target_of_a_call(dwell, module_folder):
    program = build_more(module_folder, MORE["mixed_targets"], "gcc", "-O3")
    dwell.record(program, "mixed_targets", MILLISECONDS, flags=["-F", "4000"])
    assert not dwell.json("advise", "--ignore", "wiggle")["advice"]
    dwell.record(program, "dispatching", MILLISECONDS, flags=["-F", "4000"])
    (piece,) = dwell.json("advise", "--ignore", "add", "--ignore", "sub")["advice"]
    assert re.search(r"targets seen are.*add \(", piece["evidence"])


@pytest.mark.usefixtures("perf")
def test_the_bound_of_short_calls_takes_in_the_code_between_them(dwell, folder):
    (piece,) = advise(dwell, build_pair(folder, "allocation", "gcc", False), MILLISECONDS)
    rows = dwell.json("report", "--by", "line")["rows"]
    between = sum(row["self"] for row in rows if row["name"] == "use")
    calls = sum(row["total"] for row in rows
                if row["name"] == "round_of_work" and row["line"] in (13, 15))
    assert piece["scope"] == "loop" and between > 0
    assert piece["total"] >= calls + between


@pytest.mark.parametrize("cc", ["g++", thorough("clang++")])
def test_the_matrix_gets_the_virtual_call_and_not_simd(dwell, folder, cc):
    def advise_briefly(flags):
        text = (CASES / "matrix.cpp").read_text()
        (folder / "matrix.cpp").write_text(text.replace("200000", "40000"))
        return advise(dwell, compile_program(folder, "matrix.cpp", cc=f"{cc} -O2 -g", flags=flags))

    advice = advise_briefly("")
    check_first(advice, "indirect-call", folder / "matrix.cpp",
                find_line(CASES / "matrix.cpp", r"model\.Pij")[0])
    assert len(advice) == 1
    assert re.search(r"virtual call.*Dense::Pij \(\d+ instructions", advice[0]["message"])
    assert "indirect-call" not in [piece["rule"] for piece in advise_briefly("-DDIRECT")]


@pytest.mark.parametrize("cc, words", [
    ("gcc -O2 -g -fsanitize=address", "AddressSanitizer|a sanitizer"),
    thorough("gcc -O1 -g -fsanitize=thread", "ThreadSanitizer"),
    thorough("gcc -g", "no -O flag"),
    thorough("gcc -g -O2 -O0", "with -O0"),
    ("clang", "as -O0 does"),
])
def test_builds_that_are_not_for_release(dwell, folder, cc, words):
    advice = advise(dwell, compile_program(folder, ADVICE / "unoptimised.c", cc=cc), MILLISECONDS)
    assert [piece["rule"] for piece in advice] == ["unoptimised"]
    assert re.search(words, advice[0]["message"])
    assert advice[0]["name"] == "round_of_work"


@pytest.mark.usefixtures("perf")
def test_contention_names_the_lock_and_each_line_that_waits(dwell, folder):
    text = (ADVICE / "contention.c").read_text().replace("usleep(100);", """usleep(100);
        pthread_mutex_lock(&ledger_lock);
        fetch();
        pthread_mutex_unlock(&ledger_lock);
        usleep(100);""")
    (folder / "two.c").write_text(text)
    first = advise(dwell, compile_program(folder, "two.c", flags=f"-I{ADVICE}"), 1)[0]
    assert (first["rule"], first["scope"]) == ("contention", "lines")
    assert "the lock ledger_lock" in first["message"]
    assert sorted(re.findall(r"two\.c:(\d+)", first["message"])) == ["19", "26"]


def test_the_summary_names_the_best_piece(dwell, folder):
    done = dwell.run("record", "-o", "slow.dwell", build_pair(folder, "rescan", "gcc", False), 300)
    assert "Advice: rescan at rescan.c:9. See `dwell advise slow.dwell`." in done.stderr
    assert "Advice" not in dwell.run("record", "true").stderr


@pytest.mark.thorough
@pytest.mark.parametrize("command", [
    ["python3-dbg", "-c", "sorted(str(i) for i in range(400000))"],
    ["xz", "-k", "-c", "/bin/bash"],
])
def test_real_programs_get_only_advice_on_their_hot_lines(dwell, command):
    require(command[0])
    dwell.record(*command, text=False)
    answer = dwell.json("advise")
    assert answer["samples"] > 100
    assert all(piece["total_percent"] > 2 and piece["line"] for piece in answer["advice"])
    assert 0 < dwell.info()["code_bytes"] < 200_000
