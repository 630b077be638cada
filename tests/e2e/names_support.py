"""Asks the namer about chosen addresses, through tests/tools/names.c, with no sampling involved."""
import json
import re
import shutil
import subprocess
from collections import namedtuple
from dataclasses import dataclass, field

from support import CASES, TIMEOUT_SECONDS, compile_program, run, tool

Frame = namedtuple("Frame", "symbol name function_file function_line file line")


@dataclass
class Answers:
    """What the namer wrote. Locations and images count from 0, in the order of the commands."""

    frames: dict = field(default_factory=dict)
    namings: dict = field(default_factory=dict)
    notes: list = field(default_factory=list)
    sources: dict = field(default_factory=dict)
    code: list = field(default_factory=list)
    messages: str = ""

    def name(self, location):
        return self.frames[location][0].name if location in self.frames else None


def parse_answers(output, messages, may_rename=False):
    answers = Answers(messages=messages)
    for record in map(json.loads, filter(None, output.split("\n"))):
        if "frames" in record:
            assert may_rename or record["location"] not in answers.frames
            answers.frames[record["location"]] = [Frame(*frame) for frame in record["frames"]]
        elif "naming" in record:
            answers.namings[record["image"]] = record["naming"]
        elif "source" in record:
            assert record["source"] not in answers.sources
            answers.sources[record["source"]] = record["size"]
        elif "code" in record:
            answers.code.append(record["code"])
        else:
            answers.notes.append(record["note"])
    return answers


def ask(commands, *options, prefix=(), **run_options):
    done = run([*prefix, tool("names"), *options], input="\n".join([*commands, ""]), **run_options)
    return parse_answers(done.stdout, done.stderr)


def read_names(profile):
    done = run([tool("names"), "-r", profile])
    return parse_answers(done.stdout, done.stderr)


def name_as_a_stream(profile, *options):
    done = run([tool("names"), "-t", profile, *options])
    return parse_answers(done.stdout, done.stderr, may_rename=True)


class Conversation:
    """The same, for a test that acts between one command and the next."""

    def __init__(self, *options, **popen_options):
        self.process = subprocess.Popen([tool("names"), *options], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                                        **popen_options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.__exit__(None, None, None)

    def say(self, *commands):
        """Returns when the commands have been carried out and handed to the helper."""
        self.process.stdin.write("\n".join([*commands, "exchange", ""]))
        self.process.stdin.flush()
        assert self.process.stdout.readline() == "\n"

    def end_input(self):
        self.process.stdin.close()
        self.process.stdin = None

    def finish(self):
        output, messages = self.process.communicate(timeout=TIMEOUT_SECONDS)
        assert self.process.returncode == 0, messages
        return parse_answers(output, messages)


@dataclass
class Probed:
    """A program of tests/cases/names, and what it printed about its own addresses."""

    path: object
    addresses: list
    places: list  # For each address, the (function, file, line) of each frame.

    def commands(self, pid=0, kind="code"):
        return [f"elf {pid} {self.path}", *(f"{kind} {address}" for address in self.addresses)]

    def ask(self, *options, **run_options):
        return ask(self.commands(), *options, **run_options)

    def check_lines(self, answers, first=0):
        found = [[(frame.name, frame.file, frame.line) for frame in answers.frames.get(at, [])]
                 for at in range(first, first + len(self.places))]
        assert found == self.places, (found, self.places, answers.notes)

    def check_functions_only(self, answers):
        found = [[(frame.name, frame.line) for frame in answers.frames.get(at, [])]
                 for at in range(len(self.places))]
        assert found == [[(frames[0][0], 0)] for frames in self.places]


def build_probed(folder, cc="gcc -O2 -g", first="first.c", flags=""):
    folder.mkdir(exist_ok=True)
    shutil.copytree(CASES / "names", folder / "src", dirs_exist_ok=True)
    run([*cc.split(), "-c", "src/probe.c", f"src/../src/{first}", "./src/second.c"], cwd=folder)
    objects = ["probe.o", re.sub(r"\.\w+$", ".o", first), "second.o"]
    path = compile_program(folder, *objects, cc=cc, flags=flags, name="program")
    probed = Probed(path, [], [])
    for line in run([path]).stdout.splitlines():
        address, *places = line.split("\t")
        probed.addresses.append(int(address, 16))
        probed.places.append([(function, str((folder / file).resolve()), int(number))
                              for function, file, number in (p.split("|") for p in places)])
    assert len(probed.addresses) >= 9
    return probed


def symbol_addresses(path):
    lines = (line.split() for line in run(["nm", "--defined-only", path]).stdout.splitlines())
    return {words[2]: int(words[0], 16) for words in lines if len(words) == 3}


def sections(path):
    """Maps each section's name to its address, file offset and size."""
    rows = re.findall(r"\] (\.\S+) +\S+ +(\w+) (\w+) (\w+)", run(["readelf", "-SW", path]).stdout)
    return {name: [int(number, 16) for number in numbers] for name, *numbers in rows}


def build_id(path):
    return re.search(r"Build ID: (\w+)", run(["readelf", "-n", path]).stdout)[1]


def split_debug(path, debug, link=True):
    """Moves a program's debug information and symbols to the file `debug`."""
    debug.parent.mkdir(parents=True, exist_ok=True)
    run(["objcopy", "--only-keep-debug", path, debug])
    run(["objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug}"] if link else []), path])
