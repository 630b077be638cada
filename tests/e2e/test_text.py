"""What people read: the text of report and source, on profiles with known contents."""
import contextlib
import os
import pty
import unicodedata

import pytest

from sketches import APP, LIBC, START, screen, word, write_sketch


def text_of(dwell, *arguments, columns=80):
    return dwell.run(*arguments, env=screen(columns)).stdout


def body_of(dwell, *arguments):
    """The report without its heading."""
    return text_of(dwell, "report", *arguments).partition("\n\n")[2]


def test_the_table_by_line(dwell, folder):
    write_sketch(folder)
    assert text_of(dwell, "report") == """\
./app 'two words'
1.00 s, 701 samples, 2 threads
█ running 650 ms (65%)   ▓ system 50.0 ms (5%)   ░ waiting 300 ms (30%)
idle 1.00 s, left out
0 s ▕██████████████████████████████░░░░░░░░░░░░░░░░░░████████████▏ 1.00 s

Share          Time         Waits  Line          Source
50.0% ±2.3   500 ms  ██████        app.c:9       crunch();
40.0% ±2.6   400 ms  █████         app.c:5       sum += table[i];
30.0% ±0.0   300 ms  ░░░░   sleep  app.c:10      usleep(300000);
20.0% ±2.3   200 ms  ██            app.c:11      copy(a, b);
10.0% ±1.8   100 ms  █             app.c:4       for (int i = 0; i < N; i++)

In libraries and the system:
30.0% ±0.0   300 ms  ░░░░   sleep  sleep.c:25    nanosleep, from usleep
20.0% ±2.3   200 ms  ██            memcpy.S:200  memcpy
 5.0% ±1.3  50.0 ms  ▓                           [system]

Without app.c:9, its thread would be at most 2.00 times as fast.
"""


def test_the_tree(dwell, folder):
    write_sketch(folder)
    assert body_of(dwell, "--tree") == """\
Share          Time          Calls
 100% ±0.0   1.00 s  ████░░  _start › start_main
50.0% ±2.3   500 ms  ███     ├ main  app.c:9  crunch();
40.0% ±2.6   400 ms  ██      │ ├ crunch  app.c:5  sum += table[i];
10.0% ±1.8   100 ms  █       │ └ crunch  app.c:4  for (int i = 0; i < N; i++)
30.0% ±0.0   300 ms  ░░      ├ main  app.c:10  usleep(300000);
                             │ › usleep  usleep.c:31
                             │ › nanosleep  sleep.c:25
20.0% ±2.3   200 ms  █       └ main  app.c:11  copy(a, b);
                               › memcpy  memcpy.S:200
 5.0% ±1.3  50.0 ms  ▏         › [system]
"""


def test_a_function_with_its_callees(dwell, folder):
    write_sketch(folder)
    assert text_of(dwell, "source", "main") == """\
main
100% ±0.0 of the time (1.00 s), 0.0% self; waits: sleep 30%

/src/app.c
Total       Waits
                   8  int main(void) {
50.0% █████        9      crunch();
                          └→ 50.0% crunch
30.0% ░░░   sleep 10      usleep(300000);
                          └→ 30.0% usleep
20.0% ██          11      copy(a, b);
                          └→ 20.0% memcpy
                  12  }
"""


def test_a_long_chain_of_own_frames_folds_unless_told_not_to(dwell, folder):
    chain = " ".join(f"layer{i}@app.c:{i}" for i in range(1, 9))
    write_sketch(folder, f"source app.c {word(chr(10).join('abcdefghij'))}\n"
                         f"6 user {chain} f@app.c:9\n4 user {chain} g@app.c:10")
    folded = body_of(dwell)
    assert "and 6 callers, from layer1 (app.c:1)" in folded and "app.c:4" not in folded
    assert "app.c:7" in folded and "app.c:8" in folded
    assert "layer2 › 4 more › layer7" in body_of(dwell, "--tree")
    assert "app.c:4" in body_of(dwell, "--no-fold")


def test_the_trunk_of_a_large_program_folds_although_start_up_breaks_it(dwell, folder):
    trunk = [f"layer{i}@app.c:{i}" for i in range(1, 6)]
    start_up = "".join(f"2 user {' '.join(trunk[:i])} init@app.c:{10 + i}\n" for i in range(1, 5))
    write_sketch(folder, f"{start_up}92 user {' '.join(trunk)}")
    rows = body_of(dwell).splitlines()
    assert rows[1].endswith("layer4, from layer1") and rows[2].endswith("layer5")


def test_a_short_bar_is_not_drawn_as_its_least_state(dwell, folder):
    write_sketch(folder, "1000x1 user main@app.c:1\n47x1 user main@app.c:2\n"
                         "8x1 system main@app.c:2\n45 sleep main@app.c:2")
    short = next(row for row in body_of(dwell).splitlines() if "app.c:2" in row)
    assert [glyph for glyph in short if glyph in "█▓░"] == ["█"]


def test_a_program_with_no_code_of_its_own_still_gets_a_table(dwell, folder):
    write_sketch(folder, f"{LIBC}image /usr/bin/tool exports\n9 user tool!0x10 libc.so.6!qsort\n"
                         "9 user tool!0x10")
    text = text_of(dwell, "report", columns=200)
    assert "tool+0x10" in text and "qsort" in text
    assert "tool has no symbols; install its debug symbols" in text


def test_the_heading_says_what_is_missing(dwell, folder):
    write_sketch(folder, "image /build/plain symbols\nloss 1 12\nnote A child was not seen.\n"
                         "50 user plain!f\n20 user [incomplete] g\n15 system [system]\n"
                         "10 unknown [lost]\n3 unknown [hidden]\n2 sleep [unsampled]")
    text = dwell.run("report").stdout
    for part in ("A child was not seen.", "20.0% is in [incomplete]", "15.0% is [system]",
                 "10.0% is [lost]", "3.0% is [hidden]", "2.0% is [unsampled]", "dropped 12 samples",
                 "plain has no line numbers; rebuild it with -g", "6 samples are rough",
                 "unknown 13.0 ms"):
        assert part in text
    assert "rebuild it with -g" in dwell.run("source", "f").stdout


def test_lost_samples_are_explained_by_the_sampler_that_lost_them(dwell, folder):
    under_ptrace = "run ./app ptrace\nloss 1 30\n50 user f\n30 unknown [lost]"
    write_sketch(folder, "50 user f\n" + under_ptrace)
    text = text_of(dwell, "report", columns=200)
    assert "missed 30 samples while it was stopped or had no CPU" in text
    assert "kernel" not in text and "ulimit" not in text
    write_sketch(folder, "loss 1 12\n50 user f\n" + under_ptrace)
    text = text_of(dwell, "report", columns=200)
    assert "The kernel dropped 12 samples" in text and "missed 30 samples" in text


def test_a_run_too_short_to_sample_is_told_so_but_one_long_wait_is_not(dwell, folder):
    write_sketch(folder, "0.8 user,derived,exact [unsampled]")
    assert "--repeat" in dwell.run("report").stdout
    write_sketch(folder, "1000 sleep,exact main")
    assert "--repeat" not in dwell.run("report").stdout


def test_several_threads_are_said_to_be_added_up(dwell, folder):
    write_sketch(folder, "100 user f@a.c:1\nthread 2 t\n75 user g@a.c:2\n25 user h@a.c:3")
    text = dwell.run("report").stdout
    assert "Shares are of 200 ms, the time of 2 threads added up." in text
    assert "Without a.c:2, its thread would be at most 4.00 times as fast." in text


def width_of(line):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in line)


@pytest.mark.parametrize("columns", [40, 60, 80, 100, 160])
def test_no_line_is_wider_than_the_terminal(dwell, folder, columns):
    name, path = word("計算" * 60), "long_" * 20 + ".c"
    write_sketch(folder, f"{APP}source {path} {word('x = 表; ' * 2000)}\nthread 5 {name}\n"
                         f"900 user {START} main@app.c:9 {name}@{path}:1")
    for arguments in (["report"], ["report", "--tree"], ["report", "--inverted"],
                      ["report", "--by", "function"], ["report", "--by", "file"],
                      ["report", "--by", "thread"], ["source", "main"], ["source", path]):
        lines = text_of(dwell, *arguments, columns=columns).splitlines()
        assert len(lines) > 3 and max(map(width_of, lines)) <= columns, arguments


def on_terminal(dwell, *arguments, **environment):
    reader, terminal = pty.openpty()
    with open(reader, "rb", buffering=0) as output:
        dwell.run(*arguments, stdout=terminal, env=screen(**{"TERM": "xterm", **environment}))
        os.close(terminal)
        data = b""
        with contextlib.suppress(OSError):
            while chunk := output.read(4096):
                data += chunk
    return data


@pytest.mark.parametrize("command", [["report"], ["source", "main"]])
def test_colour_is_for_terminals_that_want_it(dwell, folder, command):
    write_sketch(folder)
    assert b"\x1b[" in on_terminal(dwell, *command)
    for environment in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
        plain = on_terminal(dwell, *command, **environment)
        assert b"crunch" in plain and b"\x1b" not in plain
    assert dwell.run(*command, env=screen(LC_ALL="C")).stdout.isascii()


def test_latin_1_crlf_and_tabs_display_properly(dwell, folder):
    source = word(b"\xef\xbb\xbfint a;\r\n\tb = 1;\t/* caf\xe9 */\r\n")
    write_sketch(folder, f"source a.c {source}\n1 user f@a.c:2")
    lines = text_of(dwell, "source", "a.c").splitlines()
    assert lines[-2].endswith(" 1  int a;")
    assert lines[-1].endswith(" 2          b = 1;  /* café */")


def test_source_that_the_profile_lacks_comes_from_the_disk(dwell, folder):
    write_sketch(folder, "1 user f@/gone/lib/a.c:2")
    missing = dwell.run("source", "f").stdout
    assert "--source-map" in missing and "100%" in missing
    (folder / "lib").mkdir()
    (folder / "lib" / "a.c").write_text("first\nsecond_line();\n")
    for command in (["source", "f"], ["report"]):
        assert "second_line" not in dwell.run(*command, "--source-map", f"/go={folder}").stdout
        found = dwell.run(*command, "--source-map", "/x=/y", "--source-map", f"/gone/={folder}")
        assert "second_line();" in found.stdout and "may have changed" in found.stdout


def test_the_profiles_own_source_wins_over_the_disk(dwell, folder):
    (folder / "a.c").write_text("edited();\n")
    write_sketch(folder, f"source {folder}/a.c original();\n1 user f@{folder}/a.c:1")
    text = dwell.run("source", "./a.c").stdout
    assert "original();" in text and "edited" not in text


def test_a_long_file_skips_its_cold_stretches(dwell, folder):
    source = word("".join(f"line_{i};\n" for i in range(1, 501)))
    write_sketch(folder, f"source a.c {source}\n1 user f@a.c:200\n1 user f@a.c:4000000000")
    text = dwell.run("source", "a.c").stdout
    assert "line_199;" in text and "line_100;" not in text and "4000000000" in text
    assert "--full" in text
    assert dwell.run("source", "a.c", "--full").stdout.count("line_") == 500


def test_source_finds_a_method_by_its_last_name_and_suggests_near_misses(dwell, folder):
    write_sketch(folder, f"source a.c at(i);\n1 user {word('Dense::Pij')}@a.c:1")
    assert "at(i);" in dwell.run("source", "Pij").stdout
    assert "did you mean 'Dense::Pij'" in dwell.run("source", "dense", status=1).stderr
    assert "--by function" in dwell.run("source", "sparse", status=1).stderr
