"""What dwell makes of ARM64 instructions, against objdump's text for them."""
import json
import random
import re
from pathlib import Path

import pytest

from support import require, run, tool

pytestmark = pytest.mark.thorough

OBJDUMP = "aarch64-linux-gnu-objdump"
LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")
FLOWS = {2: r"bl|blr\w*", 3: r"b|bc?\.(al|nv)|br(a\w+)?", 4: r"bc?\.(?!al|nv)\w+|[ct]bn?z",
         5: r"ret\w*", 6: r"svc"}
ATOMIC = r"cas\w*|swp\w*|(ld|st)(add|clr|eor|set|[su]max|[su]min)[albh]*|(lda?|stl?)x[rp][bh]?"
OPERATIONS = {3: r"[su]div", 4: r"fadd|faddp|fsub|fabd", 5: r"fn?mul|fmulx",
              6: r"fn?m(add|sub)|fml[as]", 7: r"fm(ax|in)\w*", 8: r"fdiv", 9: r"fsqrt"}
COMPARES = r"cmp|cmn|tst|ccm[pn]|fc?cmpe?"
# These name no register that they write, or one that they only read.
NO_RESULT = rf"{COMPARES}|[ct]bn?z|b|br|blr|ret|msr|dc|ic|sys|at|tlbi|prfu?m|st\w+|rmif|setf\d+"
ACCUMULATES = (r"movk|bfi|bfc|bfxil|f?ml[as]|[su]ml[as]l2?|bsl|bit|bif|[su]r?sra|sli|sri|tbx|"
               r"[su]abal?2?|[su]adalp|[su]dot|xtn2|shrn2|fcvtn2|addhn2|aes[ed]")
# Extensions whose registers dwell does not tell exactly. No rule goes by them.
LOOSE = (r"sha\w+|sm[34]\w+|aesi?mc|fcadd|[ls][dt]64b\w*|irg|gmi|subps?|cmpp|pacga|(ld|stz?)gm|"
         r"b[l]?ra[ab]|ret|fml[as]l2?|bfcvtn2|bfmlal[bt]|rprfm|[su]m(ax|in)")


def registers_in(text):
    """As a set of dwell's. A range of vectors may wrap around."""
    found = 0
    for first, last in re.findall(r"v(\d+)\.\w+-v(\d+)", text):
        for step in range((int(last) - int(first)) % 32):
            found |= 1 << 32 + (int(first) + step) % 32
    for kind, number in re.findall(r"(?<![\w#.])([xwbhsdqv])(\d+)\b", text):
        found |= 1 << int(number) + 32 * (kind not in "xw")
    return found | bool(re.search(r"\bw?sp\b", text)) << 31


def check_flow(name, operands, facts):
    for flow, names in FLOWS.items():
        assert (facts["flow"] == flow) == bool(re.fullmatch(names, name))
    if re.fullmatch(r"bl?|bc?\.\w+|[ct]bn?z|adrp?|ldr(sw)?", name) and "[" not in operands:
        assert facts["target"] == int(operands.split()[-1], 16)


def check_operation(name, operands, facts):
    is_fence = name in ("dmb", "dsb") and operands in ("sy", "ish", "osh", "nsh")
    assert (facts["operation"] == 10) == bool(re.fullmatch(ATOMIC, name) or is_fence)
    for operation, names in OPERATIONS.items():
        assert (facts["operation"] == operation) == bool(re.fullmatch(names, name))
    if 4 <= facts["operation"] <= 9:
        assert facts["is_vector"] == bool(re.search(r"\.\d+[hsd]", operands))
    if re.fullmatch(rf"{COMPARES}|adds|subs|ands|bics|negs", name):
        assert facts["sets_flags"]


def check_memory(name, operands, facts):
    address = re.search(r"\[((?:x\d+|sp)[^\]]*)\](!|, #?(\S+))?$", operands)
    if not address or name.startswith("prf"):
        return
    assert facts["address_reads"] == registers_in(address[1])
    assert bool(facts["advanced"]) == bool(address[2])
    offset = re.fullmatch(r"\w+, #(\S+)", address[1])
    assert facts["displacement"] == (int(offset[1], 0) if offset else 0)
    if address[2] and not registers_in(address[2]):
        assert facts["step"] == (int(address[3], 0) if address[3] else facts["displacement"])
    if facts["operation"] != 10:
        assert (facts["loads"], facts["stores"]) == (name.startswith("ld"), name.startswith("st"))


def check_registers(name, operands, facts):
    first, _, rest = operands.partition(",")
    used = facts["reads"] | facts["writes"] | facts["address_reads"]
    if facts["flow"] == 2:
        assert used == registers_in(operands) | 1 << 32 | 1
        return
    if name == "eor" and re.fullmatch(r" (v\S+), \1", rest):
        assert not facts["reads"]
        return
    assert used == registers_in(operands)
    if facts["loads"] or facts["stores"]:
        if not facts["stores"]:
            assert facts["writes"] == registers_in(operands.split(", [")[0]) | facts["advanced"]
        elif facts["operation"] != 10:
            assert facts["writes"] == facts["advanced"]
    elif re.fullmatch(NO_RESULT, name):
        assert not facts["writes"]
    else:
        assert facts["writes"] == registers_in(first)
        if re.fullmatch(ACCUMULATES, name) or "[" in first:
            assert facts["reads"] == registers_in(operands)
        elif re.fullmatch(r"mov|add|sub|mul|f\w+|[su]div|cs\w+", name) and name != "fcmla":
            assert facts["reads"] == registers_in(rest)


def check(name, operands, facts):
    assert facts
    if re.search(r"\b(z\d|p\d|za|pn\d)|^(sm(start|stop)|zero|setffr)", f"{name} {operands}"):
        assert facts["is_vector"] or facts["loads"] or facts["stores"] or facts["writes"] or (
            name.startswith("sm") or "zr" in operands)
        return
    if re.fullmatch(r"cpy\w+|set[gpme]\w*", name):
        assert facts["operation"] == 11
        return
    check_flow(name, operands, facts)
    if re.fullmatch(rf"{LOOSE}|(inc|dec|cnt|[su]q(inc|dec))[bhwd]|cterm\w+|\w+s?[vp]l", name):
        return
    check_operation(name, operands, facts)
    check_memory(name, operands, facts)
    check_registers(name, operands, facts)


def compare(folder, code):
    """Returns how many words objdump knows, and those on which dwell differs, by mnemonic."""
    (folder / "code").write_bytes(code)
    described = run([tool("describe_code")], input=code, text=False).stdout.splitlines()
    listed = run([OBJDUMP, "-Dzb", "binary", "-m", "aarch64", folder / "code"]).stdout
    count, wrong = 0, {}
    for address, name, operands in re.findall(r"^ *(\w+):\t\w+ \t([a-z]\S*)\t?([^/;\n]*)", listed,
                                              re.MULTILINE):
        facts = json.loads(described[int(address, 16) // 4])
        count += 1
        try:
            check(name, operands.strip(), facts)
        except AssertionError as error:
            wrong.setdefault(name, (operands, facts, str(error).splitlines()[0]))
    return count, wrong


@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6", "ld-linux-aarch64.so.1",
                                  "libstdc++.so.6", "libatomic.so.1", "libgcc_s.so.1"])
def test_real_libraries(folder, name):
    require(OBJDUMP)
    if not (LIBRARIES / name).exists():
        pytest.skip(f"needs {name} for ARM64")
    run(["aarch64-linux-gnu-objcopy", "-Obinary", "-j.text", LIBRARIES / name, folder / "text"])
    code = (folder / "text").read_bytes()
    words = sorted({code[at:at + 4] for at in range(0, len(code), 4)})
    count, wrong = compare(folder, b"".join(words))
    assert count > 0.99 * len(words) and not wrong


def test_random_words(folder):
    require(OBJDUMP)
    count, wrong = compare(folder, random.Random(1).randbytes(4 * 400_000))
    assert count > 100_000 and not wrong
