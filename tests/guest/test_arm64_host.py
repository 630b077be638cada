"""record --host from this machine to the ARM64 guest, whose shell is busybox. The guest has no
network, so two growing files in its shared folder carry what ssh would.
"""
import json
import os
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from arm64_guest import CROSS_BUILD, SYSROOT, compile_arm64
from device_support import script
from support import BUILD, Dwell, run

pytest_plugins = ["arm64_fixtures"]


def follow(path):
    """A shell command that prints a file as it grows, until there is a PATH.end."""
    return f"{{ until [ -e {path}.end ]; do cat; sleep 0.1; done; cat; }} <{path}"


@pytest.mark.parametrize("login, sampler", [
    ("sh", "perf"), ("/usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups sh", "ptrace"),
], ids=["root", "user"])
def test_a_stripped_program_is_recorded_from_another_cpu(guest, tmp_path, login, sampler):
    device = guest.share / sampler
    device.mkdir()
    program = compile_arm64(tmp_path, "odd_frames.c")
    run(["aarch64-linux-gnu-strip", "-o", device / "program", program])
    there, back = f"{sampler}.there", f"{sampler}.back"
    for name in (there, back):
        (guest.share / name).touch()
    ssh = script(tmp_path / "ssh", f"cd {shlex.quote(str(guest.share))} && exec 3<&0\n"
                                   f"(cat <&3 >>{there}; touch {there}.end) >/dev/null 2>&1 &\n"
                                   f"{follow(back)}")
    session = (f"{follow(f'/share/{there}')} | PATH=/bin {login} | cat >>/share/{back}; "
               f"touch /share/{back}.end")
    dwell = Dwell(BUILD / "dwell", tmp_path)
    with ThreadPoolExecutor() as pool:
        served = pool.submit(guest.run, ["sh", "-c", session], device)
        # The guest's clock races ahead while it idles.
        done = dwell.record("./program", timeout=900, flags=[
            "--host", "guest", "--ssh", ssh, "--ssh-timeout", "1000h", "-F", 250,
            "--symbols", tmp_path, "--symbols", SYSROOT],
            env={**os.environ, "DWELL_RECORDERS": str(CROSS_BUILD), "DWELL_CONFIG": ""})
        served.result()
    truth, info = json.loads(done.stdout), dwell.info()
    assert (info["sampler"], info["finished"]) == (sampler, True)
    assert info["incomplete"] <= info["samples"] / 100
    found = {row["line"]: 100 * row["total"] / truth["timed_ns"] for row in dwell.report()["rows"]
             if (row["file"] or "").endswith("odd_frames.c")}
    for line, expected in truth["lines"].items():
        assert found[int(line)] == pytest.approx(expected, abs=5)
