"""Listings, advice, names and imports for ARM64, on any machine and with nothing run."""
import re

import pytest

from arm64_support import (BASE, LINK, PC, SP, Arm64PerfData, build_with_libc, lines_of, link_arm64,
                           symbols_of)
from import_support import stacks
from sketches import screen
from support import CASES, ROOT, require, run, thorough
from view_support import viewing

SHAPES = CASES / "arm64" / "shapes.s"
LINES = list(enumerate(SHAPES.read_text().splitlines(), 1))
ADVICE = {
    "hashing": ("slow-instruction", r"Integer division.*does not change in the loop"),
    "dividing": ("slow-instruction", r"Floating-point division.*Divide less often"),
    "counting": ("slow-instruction", r"out-of-line atomic operation holds 90%.*armv8-a\+lse"),
    "exclusive": ("slow-instruction", r"^An atomic instruction holds 100% .* of this loop"),
    "fencing": ("slow-instruction", r"A memory barrier"),
    "dotting": ("scalar-loop", r"loop of 5 instructions.*A reduction is in the way"),
    "greatest": ("scalar-loop", r"A reduction is in the way"),
    "striding": ("scalar-loop", r"strides through memory"),
    "exponentials": ("scalar-loop", r"call of exp .*for ARM64, glibc"),
    "flagging": ("contention", r"Threads spin for a lock"),
    "peeking": ("contention", r"Threads spin for a lock"),
    "staring": ("polling", r"reading the same memory"),
    "napping": ("polling", r"A loop spends 100% of its time in select"),
    "mixing": ("tiny-callee", r"mix has only 2 instructions"),
    "filtering": ("indirect-call", r"function-pointer call.*mix \(2 instructions, 8 bytes\)"),
    "unoptimised": ("unoptimised", r"as -O0 does"),
    "measuring": ("rescan", r"is in strlen\. Each call starts at the same address and goes"),
}
QUIET = sorted(set(re.findall(r"quiet_\w+", SHAPES.read_text())))


@pytest.fixture(scope="module")
def shapes(module_folder):
    program = link_arm64(module_folder, SHAPES)
    return program, symbols_of(program), lines_of(program)


def write_case(folder, shapes, case):
    program, symbols, addresses = shapes
    data = Arm64PerfData(program)
    for number, line in LINES:
        for count, calls in re.findall(rf"\b{case}: (\d+)([ \w]*)", line):
            for sample in range(3 * int(count)):
                data.add(addresses[number], *(symbols[call] + 4 for call in calls.split()),
                         thread=7 + sample % 2)
    data.write(folder)


@pytest.mark.parametrize("case", ADVICE)
def test_advice(dwell, folder, shapes, case):
    write_case(folder, shapes, case)
    (piece,) = dwell.json("advise")["advice"]
    (line,) = [number for number, text in LINES if f"{case} advised" in text]
    assert (piece["rule"], piece["line"]) == (ADVICE[case][0], line)
    assert re.search(ADVICE[case][1], piece["message"])


@pytest.mark.parametrize("case", QUIET)
def test_no_advice(dwell, folder, shapes, case):
    write_case(folder, shapes, case)
    answer = dwell.json("advise")
    assert answer["samples"] >= 100 and not answer["advice"] and not answer["caveats"]


def test_the_listing(dwell, folder, shapes):
    write_case(folder, shapes, "listed")
    text = dwell.run("source", "listed", "--asm", env=screen(160)).stdout
    assert "of aarch64 code" in text
    for pattern in [r"  paciasp\n", r"adrp x19, 0x\w+\n", r"ldr x19, \[x19.*\] +; strlen@got",
                    r"┌ +ldr x1, 0x\w+ +; loop of 6, 100", r"\.inst 0xf8e10002 \(atomic add\)",
                    r"\.inst 0x\w+ \(SVE load\)", r"\.inst 0x\w+ \(SVE\)", r"; usleep@plt",
                    r"└ +tbz w0, #3, 0x\w+ +; ↑", r"\.inst 0xd65f0bff \(return\)",
                    r" \.word 0x17fffffe\n", r" \.word 0x94000000\n"]:
        assert re.search(pattern, text), text
    with viewing(dwell) as view:
        function = view.ask("function", name="listed")["function"]["function_id"]
        (routine,) = view.ask("assembly", function=function)["routines"]
    (loop,) = routine["loops"]
    assert routine["instructions"][loop["last"]]["jump"] == loop["header"]
    assert all(each["text"] in text for each in routine["instructions"])


def test_capstone_is_loaded_only_for_a_listing(dwell, folder, shapes):
    write_case(folder, shapes, "hashing")
    traced = screen(LD_DEBUG="files")
    assert "capstone" not in dwell.run("advise", env=traced).stderr
    loaded = dwell.run("source", "hashing", "--asm", env=traced).stderr
    (folder / re.search(r"libcapstone\.so\.\d+", loaded)[0]).write_text("no library")
    broken = screen(200, LD_LIBRARY_PATH=str(folder))
    assert "cannot be loaded; install it" in dwell.run("source", "hashing", "--asm",
                                                       env=broken).stdout


def test_mapping_symbols_name_nothing(dwell, folder, shapes):
    program, symbols, _ = shapes
    assert any(name.startswith("$d") for name in symbols)
    data = Arm64PerfData(program)
    for address in range(symbols["listed"], symbols["hashing"] + 4, 4):
        data.add(address)
    data.write(folder)
    assert set(stacks(dwell)) == {("listed",), ("hashing",)}


CALLER = """void first(void), second(void), third(void);
void *caller(void) { first(); second(); third(); return third; }"""


def check_stubs(dwell, folder, program, entries):
    """`entries` maps a stub's name to the addresses of its instructions."""
    data = Arm64PerfData(program)
    for addresses in entries.values():
        for address in addresses:
            data.add(address)
    data.write(folder)
    assert stacks(dwell) == {(name,): len(each) * 1_000_000 for name, each in entries.items()}


@pytest.mark.parametrize("flags, size, used", [("", 16, 16), ("-Wl,-z,force-bti", 24, 16),
                                               ("-Wl,-z,force-bti,-z,pac-plt", 24, 20)])
def test_stubs(dwell, folder, flags, size, used):
    (folder / "caller.c").write_text(CALLER)
    program = link_arm64(folder, folder / "caller.c", f"-fPIC {flags}")
    start = int(re.search(r" \.plt +\w+ +(\w+)", run(["readelf", "-SW", program]).stdout)[1], 16)
    check_stubs(dwell, folder, program, {
        f"{name}@plt": range(start + 32 + at * size, start + 32 + at * size + used, 4)
        for at, name in enumerate(["first", "second", "third"])})


@pytest.mark.parametrize("flags", thorough("-pie", "-no-pie -Wl,-z,force-bti,-z,pac-plt",
                                           "-no-pie -Wl,-z,force-bti", "-pie -Wl,-z,pac-plt"))
def test_stubs_of_the_gnu_linker_agree_with_objdump(dwell, folder, flags):
    program = build_with_libc(folder, CASES / "mixed.c", f"{flags} -Wl,-Ttext-segment=0")
    text = run(["aarch64-linux-gnu-objdump", "-dj.plt", program]).stdout
    entries = {name: [int(each, 16) for each in re.findall(r"^ +(\w+):(?!.*nop)", body, re.M)]
               for name, body in re.findall(r"<(\w+@plt)>:\n((?:.+\n)+)", text)}
    assert len(entries) > 5
    check_stubs(dwell, folder, program, entries)


def test_marks_follow_jumps(dwell, folder):
    text = (ROOT / "include" / "dwell.h").read_text()
    macro = re.search(r"#define DWELL_QUOTE_.*?clang-format on \*/", text, re.DOTALL)[0]
    (folder / "marked.c").write_text(macro + """
void work(void), rare(void);
void marked(int odd) {
    DWELL_MARK(early);
    if (__builtin_expect(odd, 0)) rare();
    DWELL_MARK(late);
    work();
    work();
}""")
    program = link_arm64(folder, folder / "marked.c", "-O2")
    source = (folder / "marked.c").read_text().splitlines()
    addresses = {source[line - 1].strip(): address for line, address in lines_of(program).items()
                 if line}
    data = Arm64PerfData(program)
    data.add(addresses["work();"])
    data.write(folder)
    assert set(stacks(dwell)) == {("marked", "M.late")}


def test_perf_data_with_stack_copies_is_unwound(dwell, folder, shapes):
    program, symbols, _ = shapes
    data = Arm64PerfData(program, registers=[*range(33), 46], has_stack=True)
    data.add(symbols["mix"], stack=[0, BASE + symbols["pointer"] + 4, 0, 0, 0, 0],
             registers={PC: BASE + symbols["mix"], LINK: BASE + symbols["direct"] + 4, SP: 0x7000})
    data.write(folder)
    (stack,) = stacks(dwell)
    assert stack[-3:] == ("filtering", "mixing", "mix")


def test_a_call_chain_gets_the_caller_that_is_only_in_the_link_register(dwell, folder, shapes):
    program, symbols, _ = shapes
    data = Arm64PerfData(program, registers=[LINK])
    link = {LINK: BASE + symbols["direct"] + 4}
    data.add(symbols["mix"], symbols["pointer"] + 4, registers=link)
    # Back from that call, the register holds no caller.
    data.add(symbols["direct"] + 4, symbols["pointer"] + 4, registers=link)
    data.write(folder)
    assert set(stacks(dwell)) == {("filtering", "mixing", "mix"), ("filtering", "mixing")}


PROFILED = """volatile long sink;
__attribute__((noinline)) void leaf(int count) { while (count--) sink++; }
__attribute__((noinline)) void middle(void) {
    for (int i = 0; i < 7; i++) leaf(1000000);
}
int main(void) {
    for (int i = 0; i < 11; i++) middle();
    leaf(1);
    return 0;
}
"""


@pytest.mark.parametrize("flags", thorough("-pie", "-no-pie", "-static"))
def test_gmon(dwell, folder, flags):
    require("qemu-aarch64")
    (folder / "profiled.c").write_text(PROFILED)
    program = build_with_libc(folder, folder / "profiled.c", f"-pg {flags}")
    run(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program], cwd=folder)
    given = ["gmon.out", "--binary", program]
    calls = {row["name"]: row["calls"] for row in dwell.report(*given, "--by", "call")["rows"]}
    assert (calls["leaf"], calls["middle"]) == (78, 11)
    assert dwell.report(*given, "--sort", "self")["rows"][0]["line"] == 2
    assert "; _mcount" in dwell.run("source", "gmon.out", "leaf", *given[1:], "--asm").stdout
