"""ARM64 programs built by clang and lld, and perf.data of them that is written and not recorded."""
import re
import shutil

from import_support import PerfData
from support import require, run

BASE = 0xaaaa00000000
SP, PC, LINK = 31, 32, 30


def link_arm64(folder, source, flags="", name="shapes"):
    """A library with no C library, whose offsets in the file are its addresses."""
    require("clang", "ld.lld", "readelf")
    run(["clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-g", "-shared", "-nostdlib",
         "-Wl,--build-id,-z,separate-loadable-segments", *flags.split(), source, "-o",
         folder / name])
    return folder / name


def build_with_libc(folder, source, flags):
    """By the cross gcc if there is one. It cannot be installed beside gcc-multilib."""
    require("aarch64-linux-gnu-ld")
    compiler = (["aarch64-linux-gnu-gcc"] if shutil.which("aarch64-linux-gnu-gcc")
                else ["clang", "--target=aarch64-linux-gnu"])
    run([*compiler, "-O2", "-g", *flags.split(), source, "-o", folder / source.stem])
    return folder / source.stem


def symbols_of(program):
    text = run(["readelf", "-sW", program]).stdout
    return {name: int(value, 16)
            for value, name in re.findall(r"^ *\d+: (\w+) .* (\S+)$", text, re.MULTILINE)}


def lines_of(program):
    """The first address of each line."""
    text = run(["readelf", "-W", "--debug-dump=decodedline", program]).stdout
    rows = re.findall(r"^\S+ +(\d+) +0x(\w+)", text, re.MULTILINE)
    return {int(line): int(address, 16) for line, address in reversed(rows)}


class Arm64PerfData(PerfData):
    """One process that maps `program`. `registers` are the numbers of those that a sample has."""

    def __init__(self, program, registers=(), has_stack=False):
        super().__init__()
        self.registers, self.has_stack, self.time = sorted(registers), has_stack, 10
        self.records.append(self.record(80, 0, self.pack("QI12s", 6, 12, b"aarch64")))
        self.name(7, "app", 1)
        identity = bytes.fromhex(re.search(r"ID: (\w+)", run(["readelf", "-n", program]).stdout)[1])
        self.other(10, self.pack("IIQQQB3x20sII", 7, 7, BASE, program.stat().st_size, 0,
                                 len(identity), identity, 5, 2) + bytes(program) + b"\0", 2,
                   misc=2 | 1 << 14)

    def attributes(self, kind, config):
        sampled = 0x167 | bool(self.registers) << 12 | self.has_stack << 13
        return (self.pack("IIQQQQQ", kind, 96, config, 1, sampled, 0, 1 << 18) + bytes(32)
                + self.pack("QII", sum(1 << number for number in self.registers), 64, 0))

    def add(self, *chain, thread=7, registers=None, stack=()):
        """A sample of a millisecond. `chain` is link-time addresses, from the leaf."""
        self.time += 1_000_000
        body = self.pack(f"QIIQQQQ{len(chain) + 1}Q", BASE + chain[0], 7, thread, self.time, 1,
                         1_000_000, len(chain) + 1, self.USER, *(BASE + each for each in chain))
        if self.registers:
            values = [registers.get(number, 0) for number in self.registers]
            body += self.pack(f"Q{len(values)}Q", 2, *values)
        if self.has_stack:
            body += self.pack(f"Q{len(stack)}QQ", 8 * len(stack), *stack, 8 * len(stack))
        self.records.append(self.record(9, 2, body))

    def write(self, folder):
        """Under the name that the reading commands open by default."""
        (folder / "profile.dwell").write_bytes(self.as_pipe())
