"""Awkward stacks must be whole, with the right callers, whether running or blocked."""
import json
import os
import shutil

import pytest

from support import CASES, compile_program, require, run, thorough


def holds_in_order(stack, names):
    frames = iter(stack)
    return all(any(name in frame for frame in frames) for name in names)


def check(dwell, leaf, callers, *, states=("running", "blocked"), least=0.97):
    """Of the time under `leaf`, nearly all is in whole stacks, and all of those have `callers`."""
    for state in states:
        stacks = {stack: time for stack, time in dwell.folded("--state", state).items()
                  if leaf in stack}
        whole = {stack: time for stack, time in stacks.items() if stack[0] != "[incomplete]"}
        assert sum(stacks.values()) > 20_000, state
        assert sum(whole.values()) >= least * sum(stacks.values()), state
        for stack in whole:
            assert holds_in_order(stack, [*callers, leaf]), stack


def shapes(folder, cc="gcc -O2 -g", *more):
    if "-fuse-ld=" in cc:
        require("ld." + cc.split("-fuse-ld=")[1])
    return compile_program(folder, "stacks/shapes.c", *more, cc=cc)


@pytest.mark.parametrize("shape, callers", [
    ("signal", ["main", "signalled", "on_signal"]),
    # With perf, these two are whole only if the recorder gets a CPU soon after the sample.
    pytest.param("altstack", ["main", "signalled", "on_signal"], marks=pytest.mark.alone),
    pytest.param("untouched", ["main", "untouched"], marks=pytest.mark.alone),
    ("realigned", ["main", "realigned"]),
    ("sized", ["main", "sized"]),
    ("bare", ["main", "bare_outer", "bare_inner"]),
])
def test_shape(dwell, folder, sampler, shape, callers):
    dwell.record(shapes(folder, "gcc -O2 -g", "stacks/bare.S"), shape, flags=sampler, user=True)
    check(dwell, "work", callers)


@pytest.mark.alone
def test_a_hundred_thousand_frames(dwell, folder, sampler):
    dwell.record(shapes(folder), "abyss", flags=sampler, user=True)
    check(dwell, "work", ["main", "descend", "work_long"], states=["running"], least=0.9)
    depths = {stack.count("descend") for stack in dwell.folded()
              if "work" in stack and "main" in stack}
    assert depths == {100_001}


@pytest.mark.parametrize("cc", [
    "gcc -O2 -g -static", "clang -O2 -g -fuse-ld=lld", "gcc -O2 -g -fno-asynchronous-unwind-tables",
    "musl-gcc -O2 -g",
    *thorough("gcc -O2 -g -no-pie -fno-pie", "gcc -O2 -g -flto", "gcc -O2 -g -fuse-ld=gold",
              "gcc -O2 -g -fuse-ld=mold", "gcc -O2 -g -fno-plt", "musl-gcc -O2 -g -static")])
@pytest.mark.parametrize("shape, callers", [
    ("signal", ["main", "signalled", "on_signal"]), ("thread", ["in_thread", "work_long"])])
def test_build(dwell, folder, cc, shape, callers):
    dwell.record(shapes(folder, cc), shape, user=True)
    check(dwell, "work", callers)


def test_32_bit_program(dwell, folder, sampler):
    (folder / "empty.c").write_text("int main(void) { return 0; }\n")
    if run(["sh", "-c", "gcc -m32 empty.c -o empty && ./empty"], cwd=folder,
           status=None).returncode:
        pytest.skip("this host cannot build or run 32-bit programs")
    dwell.record(shapes(folder, "gcc -m32 -O2 -g"), "signal", flags=sampler, user=True)
    check(dwell, "work", ["main", "signalled", "on_signal"])
    assert dwell.report("--by", "wait", "--state", "blocked")["rows"][0]["name"] == "sleep"


def test_exceptions_in_flight(dwell, folder, sampler):
    dwell.record(compile_program(folder, "stacks/throws.cpp", cc="g++ -O2 -g"), flags=sampler,
                 user=True)
    check(dwell, "thrower", ["main"], states=["running"])
    assert any("_Unwind_RaiseException" in stack for stack in dwell.folded())


def test_fortran(dwell, folder):
    program = compile_program(folder, "stacks/work.f90", cc="gfortran -O1 -g -fstack-arrays")
    dwell.record(program, user=True)
    check(dwell, "work", ["main", "outer"], states=["running"])


def test_rust(dwell, folder):
    require("rustc")
    run(["rustc", "-O", "-g", CASES / "stacks/work.rs"], cwd=folder)
    dwell.record("./work", user=True)
    check(dwell, "work::work", ["work::main", "work::outer"])


def test_recursion_in_nodes_interpreter(dwell, folder):
    require("node")
    (folder / "fib.js").write_text("const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2); fib(32)")
    dwell.record("node", "--jitless", "fib.js", user=True)
    stacks = {stack: time for stack, time in dwell.folded("--state", "running").items()
              if "Builtins_InterpreterEntryTrampoline" in stack}
    if not stacks:
        pytest.skip("this node does not name its interpreter")
    whole = {stack: time for stack, time in stacks.items() if stack[0] != "[incomplete]"}
    assert sum(whole.values()) >= 0.9 * sum(stacks.values())
    assert all("Builtins_JSEntry" in stack for stack in whole)


@pytest.mark.alone
def test_go(dwell, folder, sampler):
    require("go")
    shutil.copy(CASES / "stacks/work.go", folder)
    run(["go", "build", "work.go"], cwd=folder,
        env={**os.environ, "GOCACHE": str(folder / "cache"), "GOPATH": str(folder / "go")})
    dwell.record("./work", flags=sampler, user=True)
    check(dwell, "main.work", ["runtime.main", "main.main", "main.outer"], states=["running"])


@pytest.mark.parametrize("user", [True, False])
@pytest.mark.alone
def test_plugins_that_are_deleted_and_share_an_address(dwell, folder, sampler, user):
    for name in ("first", "second"):
        compile_program(folder, "plugins.c", name=f"{name}.so",
                        cc=f"gcc -O2 -g -shared -fPIC -DPLUGIN={name}_plugin")
    program = compile_program(folder, "plugins.c")
    done = dwell.record(program, "./first.so", "./second.so", flags=sampler, user=user)
    truth = json.loads(done.stdout)
    totals = {row["name"]: row["total"] for row in dwell.report("--by", "function")["rows"]}
    for name, share in zip(("first_plugin", "second_plugin"), truth["lines"].values()):
        assert 100 * totals[name] / truth["timed_ns"] == pytest.approx(share, abs=3), name


def test_a_depth_limit_keeps_the_innermost_frames(dwell, folder):
    dwell.record(shapes(folder), "sized", flags=["--depth", "2", "--no-kernel"])
    stacks = dwell.folded("--state", "running")
    assert max(stacks, key=stacks.get)[:3] == ("[incomplete]", "work", "burn_until")
