"""Debian's ARM64 kernel in qemu, as a machine that runs commands.

Its clock counts instructions, so that what it measures does not depend on the host's speed or load.
That needs it to have one CPU. DWELL_ARM64_CPUS=N gives it more, and the host's clock.
"""
import os
import select
import shlex
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from machine import begin_root, boot_options
from support import BUILD, CASES, Dwell, compile_program

SYSROOT = Path(os.environ.get("DWELL_SYSROOT", BUILD / "arm64/sysroot")).resolve()
KERNEL = Path(os.environ.get("DWELL_KERNEL", BUILD / "arm64/vmlinuz"))
CROSS_BUILD = BUILD / "arm64/cross"
CPUS = os.environ.get("DWELL_ARM64_CPUS")
PROGRAMS = ["dwell", "dwell-recorder-aarch64"]
# In the order in which they need each other.
MODULES = ["virtio_mmio", "netfs", "fscache", "9pnet", "9pnet_virtio", "9p"]
AS_USER = ["/usr/bin/setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
TIMEOUT_SECONDS = 900

GCC = "aarch64-linux-gnu-gcc"
CLANG = "clang --target=aarch64-linux-gnu"


def compile_arm64(folder, *sources, cc=f"{GCC} -O2 -g", **options):
    return compile_program(folder, *sources, cc=cc, **options)


def make_root(folder):
    root = begin_root(folder, "init-arm64")
    shutil.copy(SYSROOT / "bin/busybox", root / "bin")
    (root / "cases-path").write_text(str(CASES))
    (root / "opt").mkdir()
    for program in PROGRAMS:
        shutil.copy(CROSS_BUILD / program, root / "opt")
    (root / "modules").mkdir()
    for number, module in enumerate(MODULES):
        for path in Path(f"{KERNEL}.modules").glob(f"{module}.ko*"):
            shutil.copy(path, root / "modules" / f"{number}-{path.name}")
    return root


def share_options(tag, path, access=",readonly=on"):
    return ["-fsdev", f"local,id={tag},path={path},security_model=none{access}",
            "-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]


class Guest:
    """A running machine. The folders that its commands use lie in `share`."""

    def __init__(self, folder, features="sve=off", is_fast=False):
        """Its second has 250 million instructions or, if fast, a small board's 1,000 million."""
        self.share = folder / "share"
        self.share.mkdir()
        self.console = b""
        shift = 0 if is_fast else 2
        clock = ["-smp", CPUS] if CPUS else ["-icount", f"shift={shift},sleep=off"]
        self.qemu = subprocess.Popen(
            ["qemu-system-aarch64", "-machine", "virt", "-cpu", f"max,pauth-impdef=on,{features}",
             "-accel", "tcg", *clock, *boot_options(KERNEL, make_root(folder), "ttyAMA0"),
             *share_options("sysroot", SYSROOT), *share_options("cases", CASES),
             *share_options("share", self.share, ""), "-serial", "stdio"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def await_job(self):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while b"job done" not in self.console:
            ready, _, _ = select.select([self.qemu.stdout], [], [],
                                        max(deadline - time.monotonic(), 0))
            more = self.qemu.stdout.read(4096) if ready else b""
            assert more, f"the guest stopped answering:\n{self.console.decode(errors='replace')}"
            self.console += more
        self.console = b""

    def run(self, command, folder, *, user=False, status=0):
        """Runs a command in a copy of `folder` at the same path, and brings back its profiles."""
        words = shlex.join(map(str, [*(AS_USER if user else []), *command]))
        inside, shared = shlex.quote(str(folder)), shlex.quote(f"/share/{folder.name}")
        (self.share / "job").write_text(f"""
            mkdir -p {inside} && cd {inside} && chmod 777 . && cp -r {shared}/. .
            {words} >/tmp/stdout 2>/tmp/stderr
            echo $? >/tmp/status
            cp /tmp/stdout /tmp/stderr /tmp/status /share
            cp *.dwell {shared} 2>/dev/null
            cd / && rm -r {inside}""")
        self.qemu.stdin.write(b"\n")
        self.await_job()
        ended, stdout, stderr = ((self.share / name).read_text(errors="replace")
                                 for name in ("status", "stdout", "stderr"))
        assert status in (None, int(ended)), f"{words} ended with {ended}{stderr}"
        return subprocess.CompletedProcess(command, int(ended), stdout, stderr)

    def stop(self):
        self.qemu.kill()
        self.qemu.communicate()


@dataclass
class GuestDwell(Dwell):
    """Records in the guest, and reads the profile with the host's dwell."""
    guest: Guest

    def record(self, *command, flags=(), recorder="dwell", **options):
        (self.folder / "profile.dwell").unlink(missing_ok=True)
        return self.guest.run([recorder, "record", "-q", "-F", "250", *flags, "--", *command],
                              self.folder, **options)
