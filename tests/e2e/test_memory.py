"""dwell record --memory, on programs that say what they allocated."""
import os
import signal
import subprocess
import time

import pytest

from support import CASES, TIMEOUT_SECONDS, compile_program, compile_text, require, run
from view_support import viewing

MB = 1 << 20
MEMORY = ["--memory"]


@pytest.fixture(scope="module")
def heap(module_folder):
    return compile_program(module_folder, "heap.c")


@pytest.fixture(scope="module")
def jemalloc():
    path = run(["gcc", "-print-file-name=libjemalloc.so"]).stdout.strip()
    if not os.path.isabs(path):
        pytest.skip("libjemalloc-dev is not installed")
    return os.path.realpath(path)


def by_line(dwell, metric, *flags, file="heap.c"):
    return {row["line"]: row["total"] for row in dwell.report("--metric", metric, *flags)["rows"]
            if (row["file"] or "").endswith(file)}


def line_of(text):
    lines = (CASES / "heap.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def truth_of(output):
    """The bytes that each line allocated and kept, by the program's own count."""
    truth = {}
    for _, line, *figures in (row.split() for row in output.splitlines()):
        before = truth.get(int(line), (0, 0))
        truth[int(line)] = [old + int(new) for old, new in zip(before, figures)]
    assert truth
    return truth


def check_truth(dwell, output, **options):
    """Each line above 5% is within 10%, and one that frees all has nothing left."""
    truth = truth_of(output)
    for column, metric in enumerate(["alloc-bytes", "live-bytes"]):
        found = by_line(dwell, metric, **options)
        whole = sum(figures[column] for figures in truth.values())
        for line, figures in truth.items():
            if figures[column] > 0.05 * whole or not figures[column]:
                assert found.get(line, 0) == pytest.approx(figures[column], rel=0.1), (metric, line)


def roots(dwell):
    return {stack[0] for stack in dwell.folded("--metric", "alloc-bytes")}


@pytest.mark.parametrize("scene, scale", [
    ("family", 1), ("family", 300), ("churn", 20), ("seldom_kept", 10), ("hardly_kept", 10),
    ("mappings", 1)])
def test_lines_get_what_they_allocate_and_leave(dwell, heap, scene, scale):
    check_truth(dwell, dwell.record(heap, scene, scale, flags=MEMORY, user=True).stdout)
    assert roots(dwell) == {"_start"}


def test_a_rare_leak_through_a_shared_function_goes_to_its_own_caller(dwell, heap):
    """It is spread over many sizes and known to about 5%, so 10% does not hold every time."""
    truth = truth_of(dwell.record(heap, "requests", 5, flags=MEMORY, user=True).stdout)
    allocated, live = by_line(dwell, "alloc-bytes"), by_line(dwell, "live-bytes")
    for line, (asked, kept) in truth.items():
        assert allocated[line] == pytest.approx(asked, rel=0.1)
        assert live.get(line, 0) == pytest.approx(kept, rel=0.3)


def test_a_row_that_is_the_whole_heap_still_has_a_margin(dwell, heap):
    dwell.record(heap, "family", 300, flags=MEMORY)
    row = dwell.report("--metric", "live-bytes")["rows"][0]
    assert row["total_percent"] == 100
    assert 0 < row["margin_percent"] < 10


def test_threads_fork_and_exec(dwell, heap, sampler):
    done = dwell.record(heap, "family_tree", 5, flags=MEMORY + sampler, user=True)
    check_truth(dwell, done.stdout)
    assert "[incomplete]" not in roots(dwell)
    assert len(dwell.report("--metric", "alloc-bytes", "--by", "process")["rows"]) == 2


def test_a_process_keeps_what_it_did_just_before_its_end(dwell, folder, sampler):
    program = compile_text(folder, "brief.c", """#include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void *volatile sink;
        int main(void) {
            for (int i = 1; i <= 300; i++) {
                if (!fork()) { free(sink = malloc(1 << 16)); _exit(0); }
                while (i % 4 == 0 && wait(NULL) > 0) continue;
            }
        }""")
    dwell.record(program, flags=MEMORY + sampler, user=True)
    assert by_line(dwell, "freed-bytes", file="brief.c") == {7: 300 << 16}


def test_a_deep_stack_and_a_fiber_are_whole(dwell, heap):
    check_truth(dwell, dwell.record(heap, "odd_stacks", flags=MEMORY, user=True).stdout)
    stacks = dwell.folded("--metric", "alloc-bytes")
    assert max(stack.count("descend") for stack in stacks) == 3001
    assert "[incomplete]" not in roots(dwell)


def test_the_peak_and_the_heap_at_a_moment(dwell, heap):
    done = dwell.run("record", "--memory", heap, "peak")
    held = {line_of("malloc(MB); NOTE(MB, MB);"): MB, line_of("small[i] = malloc"): 10**7,
            line_of("malloc(30 * MB)"): 30 * MB}
    peak = by_line(dwell, "peak-bytes")
    assert {line: peak[line] for line in held} == pytest.approx(held, rel=0.03)
    assert line_of("malloc(4 * MB)") not in peak
    moment = done.stderr.partition("a peak of ")[2].split(" at ")[1].partition(",")[0].split()
    later = float(moment[0]) / (1000 if moment[1] == "ms" else 1) + 0.05
    assert by_line(dwell, "live-bytes", "--from", later - 0.01, "--to", later) == peak
    for title in ("allocated (--metric alloc-bytes)", "at the peak", "never freed (--metric"):
        assert title in done.stderr
    assert "no line numbers" not in done.stderr


@pytest.mark.parametrize("allocator", ["libc", "linked", "preloaded"])
def test_new_and_delete(dwell, folder, allocator, request):
    library = allocator != "libc" and request.getfixturevalue("jemalloc")
    program = compile_program(folder, "heap_new.cpp", cc="g++ -O2 -g -std=c++17",
                              flags="-ljemalloc" if allocator == "linked" else "")
    env = {**os.environ, **({"LD_PRELOAD": library} if allocator == "preloaded" else {})}
    done = dwell.record(program, flags=MEMORY, env=env, user=True)
    assert done.stdout == run([program], env=env).stdout
    check_truth(dwell, done.stdout, file="heap_new.cpp")
    # The allocator's own mappings would add megabytes.
    asked = sum(int(row.split()[2]) for row in done.stdout.splitlines())
    assert dwell.report("--metric", "alloc-bytes")["total"] == pytest.approx(asked, rel=0.05)


def test_repeats_and_merges_add_up(dwell, heap):
    done = dwell.record(heap, "mappings", flags=[*MEMORY, "--repeat", 2])
    check_truth(dwell, done.stdout)
    dwell.record(heap, "mappings", flags=[*MEMORY, "-o", "other.dwell"])
    os.rename(dwell.folder / "profile.dwell", dwell.folder / "first.dwell")
    dwell.run("merge", "first.dwell", "other.dwell", "-o", "profile.dwell")
    assert by_line(dwell, "live-bytes")[line_of("char *holed")] == 3 * 5 * MB


def test_a_static_program_gets_a_message_and_its_time(dwell, folder):
    program = compile_program(folder, "heap.c", flags="-static")
    done = dwell.record(program, "peak", flags=MEMORY)
    assert "heap is statically linked" in done.stderr
    assert line_of("peak();") in by_line(dwell, "time", "--focus", "usleep")


def test_an_attached_process_gets_a_message_and_its_time(dwell):
    with subprocess.Popen(["sleep", "60"]) as sleeper:
        done = dwell.run("record", "-q", "--memory", "-d", "50ms", "-p", sleeper.pid, status=None)
        sleeper.kill()
    assert (done.returncode, "only a command that dwell starts" in done.stderr) == (0, True)
    assert dwell.report("--state", "all")["total"] > 0
    assert "record with --memory" in dwell.run("report", "--metric", "live-bytes", status=1).stderr


def test_the_program_finds_its_own_preload_and_no_descriptor_of_dwells(dwell):
    script = ["sh", "-c", "echo $LD_PRELOAD; ls /proc/self/fd"]
    env = {**os.environ, "LD_PRELOAD": "libm.so.6"}
    preloads, *descriptors = dwell.record(*script, flags=MEMORY, env=env).stdout.split()
    assert preloads.endswith("/libdwell-agent.so:libm.so.6")
    assert descriptors == run(script, env=env).stdout.split()[1:]


def test_the_program_runs_on_when_the_recorder_is_killed(dwell, heap):
    script = f"echo started; {heap} forever && {heap} mappings >/dev/null && echo finished"
    with subprocess.Popen(dwell.command("record", "-q", "--memory", "sh", "-c", script), text=True,
                          cwd=dwell.folder, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == "started\n"
        time.sleep(0.1)
        recorder.send_signal(signal.SIGKILL)
        recorder.wait()
        (dwell.folder / "stop").touch()
        output, errors = recorder.communicate(timeout=TIMEOUT_SECONDS)
    assert (output.splitlines()[-1], errors) == ("finished", "")


def test_a_library_that_takes_anothers_place_has_its_own_lines(dwell, folder, sampler):
    for name in ("first", "other"):
        compile_text(folder, f"{name}.c", "#include <stdlib.h>\nvoid *volatile sink;\n"
                     "void take(int size) { sink = malloc(size); }\n",
                     flags="-shared -fPIC", name=f"{name}.so")
    program = compile_text(folder, "host.c", """#include <dlfcn.h>
        static void use(const char *path, int size) {
            void *library = dlopen(path, RTLD_NOW);
            ((void (*)(int))dlsym(library, "take"))(size);
            dlclose(library);
        }
        int main(void) { use("./first.so", 100000); use("./other.so", 200000); }""", flags="-ldl")
    dwell.record(program, flags=MEMORY + sampler, user=True)
    assert by_line(dwell, "live-bytes", file="first.c") == {3: 100000}
    assert by_line(dwell, "live-bytes", file="other.c") == {3: 200000}


def kept_by_function(dwell):
    rows = dwell.report("--metric", "live-bytes", "--by", "function")["rows"]
    return {row["name"]: row["self"] for row in rows}


@pytest.mark.parametrize("way", ["prctl", "syscall"])
def test_a_seccomp_filter_does_not_kill_the_program(dwell, folder, heap, way):
    program = compile_program(folder, "confined.c")
    done = dwell.record(program, "some", way, heap, "mappings", flags=MEMORY, user=True)
    check_truth(dwell, done.stdout)
    assert "seccomp" not in done.stderr
    dwell.record(program, "some", way, flags=MEMORY, user=True)
    kept = kept_by_function(dwell)
    assert (kept["main"], kept["in_thread"], kept["in_fiber"]) == (100000, 200000, 300000)

    done = dwell.record(program, "most", way, heap, "mappings", flags=MEMORY, user=True)
    assert done.stdout == run([heap, "mappings"]).stdout
    assert "figures stop early for confined: a seccomp filter" in dwell.run("report").stdout
    assert dwell.report("--metric", "live-bytes", status=None)["total"] == 0


def test_a_program_that_does_not_load_the_library_is_named(dwell, heap, sampler):
    script = f"{heap} family; env -i {heap} peak; true"
    done = dwell.record("sh", "-c", script, flags=MEMORY + sampler, user=True)
    for text in (done.stderr, dwell.run("report", "--metric", "live-bytes").stdout):
        assert "There are no heap figures for heap: " in text


@pytest.mark.parametrize("name", ["malloc", "mi_malloc"])
def test_an_allocator_inside_the_program_is_named(dwell, folder, name):
    program = compile_text(folder, "own.c", f"""#include <unistd.h>
        void *{name}(size_t size) {{ return sbrk((size + 15) & -16); }}
        int main(void) {{ usleep(200000); return !{name}(100); }}""", cc="gcc -g -fno-builtin")
    dwell.record(program, flags=MEMORY)
    assert "lack blocks of own: an allocator is built in" in dwell.run("report").stdout


def test_the_page_gets_the_heap_by_line_and_on_the_timeline(dwell, heap):
    dwell.record(heap, "peak", flags=MEMORY)
    with viewing(dwell) as view:
        for metric in ("alloc-bytes", "live-bytes", "peak-bytes"):
            rows = view.ask("table", by="line", metric=metric)["rows"]
            assert {row["line"]: row["total"] for row in rows
                    if (row["file"] or "").endswith("heap.c")} == by_line(dwell, metric)
        tracks = view.tracks(steps=200)
    assert {"heap", "resident"} <= set(tracks)
    assert tracks["heap"]["maximum"] == pytest.approx(31 * MB + 10**7, rel=0.05)


@pytest.mark.thorough
@pytest.mark.parametrize("cc", ["gcc -O0 -g", "clang -O3 -g", "gcc -O2 -g -no-pie -fno-pie"])
@pytest.mark.parametrize("scene, scale", [("churn", 300), ("family", 3000), ("family_tree", 20)])
def test_other_builds_and_larger_heaps(dwell, folder, cc, scene, scale):
    program = compile_program(folder, "heap.c", cc=cc)
    check_truth(dwell, dwell.record(program, scene, scale, flags=MEMORY, no_perf=True).stdout)


@pytest.mark.thorough
@pytest.mark.parametrize("cc", ["gcc -g -fsanitize=address", "musl-gcc -g", "gcc -g -m32"])
def test_programs_that_are_hard_to_preload_into_run_unharmed(dwell, folder, cc):
    program = compile_text(folder, "plain.c", "#include <stdlib.h>\n#include <stdio.h>\n"
                           'int main(void) { free(malloc(99)); puts("well"); }', cc=cc)
    done = dwell.record(program, flags=MEMORY)
    assert done.stdout == "well\n"
    assert all(line.startswith("dwell: ") for line in done.stderr.splitlines())


@pytest.mark.thorough
def test_cpython_has_whole_stacks_and_the_right_peak(dwell):
    require("python3-dbg")
    script = "blocks = [bytes(1000) for _ in range(100000)]; import json, ssl"
    dwell.record("python3-dbg", "-c", script, flags=MEMORY, user=True,
                 env={**os.environ, "PYTHONMALLOC": "malloc"})
    assert "[incomplete]" not in roots(dwell)
    assert 103e6 < dwell.report("--metric", "peak-bytes")["total"] < 120e6
