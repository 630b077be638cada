"""The browser's side of the view, in Chromium. browser.js does the measuring."""
import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from table import Figure, Table
from view import LARGE_PROFILE, SMALL_PROFILE, generate_profiles
from workloads import Workload

ROOT = Path(__file__).resolve().parents[1]
FILES = ["package.json", "bench/browser.js", "tests/web/browser.js", "node_modules/playwright-core"]
TIMEOUT_SECONDS = 300

FIRST_PAINT = Figure("From starting view to the hot lines on screen", " s", 2, at_most=2)
WHOLE_SCREEN = Figure("And to the timeline, source and advice too", " s", 2)
NEW_RANGE = Figure("From dragging a range of 80% to its rows on screen", " ms", 0, at_most=200)
NEW_SOURCE = Figure("And to the source beside them", " ms", 0)
MEMORY = Figure("The page's heap, after every tab", " MB")
GROWTH = Figure("Against the same with a tenth of the samples", " times", 2, at_most=1.25)
BEHIND = Figure("The most that the page is behind a live recording", " s", 2, at_most=1)

# The recorder holds a young wait back, so waits begin at every phase of its flushes.
LIVE_PROGRAM = """
import time
while True:
    end = time.monotonic() + 0.06
    while time.monotonic() < end:
        pass
    time.sleep(0.17)
"""


def copy_tools(folder: str) -> None:
    """An ordinary user may be unable to read the checkout."""
    for name in FILES:
        source, copy = ROOT / name, Path(folder, "page", name)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy)
        elif source.exists():
            shutil.copy(source, copy)
    # That user also clears the folder away, and nobody else can enter it.
    for inner, _, _ in os.walk(Path(folder, "page")):
        os.chmod(inner, 0o777)


def run_browser(*words: str) -> Any:
    command = ["timeout", str(TIMEOUT_SECONDS), "node", "page/bench/browser.js", "./dwell", *words]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def measure_round(table: Table, workload: Workload) -> None:
    generate_profiles(workload)
    large, small = run_browser("view", LARGE_PROFILE), run_browser("view", SMALL_PROFILE)
    table.add(workload.name, FIRST_PAINT, large["first_rows_s"])
    table.add(workload.name, WHOLE_SCREEN, large["whole_screen_s"])
    for figure, part in [(NEW_RANGE, "rows"), (NEW_SOURCE, "source")]:
        table.add(workload.name, figure,
                  statistics.median(each[part] for each in large["ranges_ms"]))
    table.add(workload.name, MEMORY, large["heap_mb"])
    table.add(workload.name, GROWTH, large["heap_mb"] / small["heap_mb"])
    live = run_browser("record", sys.executable, "-c", LIVE_PROGRAM)
    table.add("Python, running and sleeping", BEHIND, live["most_behind_s"])
