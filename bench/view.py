"""The server's side of the browser view, on a generated profile of ten million samples."""
import contextlib
import encodings.idna  # noqa: F401 The ordinary user may be unable to read it when it is needed.
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from measure import peak_bytes
from table import Figure, Table
from workloads import Workload

LARGE_PROFILE, SMALL_PROFILE = "large.dwell", "tenth.dwell"
SAMPLES, THREADS = 10_000_000, 1000
RANGE_STARTS_PERCENT = [5, 8, 11, 14, 17]
VISIBLE_LANES = ",".join(["all", "p0", *(f"t{4 * i}" for i in range(20))])

OPENING = Figure("From starting view to its first answer", " s", 2, at_most=1)
FIRST_SCREEN = Figure("From starting view to the first screen's answers", " s", 2, at_most=2)
RANGE_TABLE = Figure("The table of a new range of 80%", " ms", 0, at_most=100)
RANGE_SCREEN = Figure("Its summary, table and flame graph", " ms", 0, at_most=200)
ZOOM = Figure("The timeline and tracks of a new range of 80%", " ms", 0, at_most=200)
LARGEST_ANSWER = Figure("The largest of those answers", " KB", 0)
MEMORY = Figure("The server's peak memory", " MB", 0, at_most=400)
GROWTH = {figure: Figure(f"{title}, against a tenth of the samples", " times", 1, at_most=12)
          for figure, title in [(OPENING, "Opening"), (RANGE_TABLE, "A range's table"),
                                (MEMORY, "Memory")]}


def workloads(scale: float) -> list[Workload]:
    return [Workload("large", ["./large_profile", str(round(SAMPLES * scale)), str(THREADS)])]


def generate_profiles(workload: Workload) -> None:
    program, samples, threads = workload.command
    for profile, count in [(LARGE_PROFILE, int(samples)), (SMALL_PROFILE, int(samples) // 10)]:
        if not Path(profile).exists():
            with open(profile, "wb") as out:
                subprocess.run([program, str(count), threads], stdout=out, stderr=subprocess.PIPE,
                               check=True)


@contextlib.contextmanager
def serving(profile: str) -> Iterator[tuple[str, int, float]]:
    """Gives the URL and the pid of a `dwell view`, and when it was started."""
    start = time.monotonic()
    with subprocess.Popen(["./dwell", "view", "--no-open", profile], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            url = process.stdout.readline().strip() if process.stdout else ""
            if not url:
                raise subprocess.CalledProcessError(process.wait(), process.args)
            yield url, process.pid, start
        finally:
            process.terminate()


def measure_server(profile: str) -> dict[Figure, float]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    sizes: list[int] = []

    def milliseconds_of(selectors: str, *routes: str) -> float:
        began = time.monotonic()
        for route in routes:
            with opener.open(f"{url}api/{route}{'&' if '?' in route else '?'}{selectors}") as reply:
                sizes.append(len(reply.read()))
        return 1e3 * (time.monotonic() - began)

    timeline = [f"timeline?steps=1000&lanes={VISIBLE_LANES}", "tracks?steps=1000"]
    with serving(profile) as (url, pid, start):
        milliseconds_of("", "status")
        figures = {OPENING: time.monotonic() - start}
        milliseconds_of("", "summary", "threads", "table?fold", *timeline)
        figures[FIRST_SCREEN] = time.monotonic() - start
        for figure, routes in [(RANGE_TABLE, ["table"]), (ZOOM, timeline),
                               (RANGE_SCREEN, ["summary", "table", "flame"])]:
            figures[figure] = statistics.median(
                milliseconds_of(f"from={percent}%25&to={percent + 80}%25", *routes)
                for percent in RANGE_STARTS_PERCENT)
        figures[LARGEST_ANSWER] = max(sizes) / 1e3
        figures[MEMORY] = peak_bytes(Path(f"/proc/{pid}")) / 1e6
    return figures


def measure_round(table: Table, workload: Workload) -> None:
    generate_profiles(workload)
    large, small = measure_server(LARGE_PROFILE), measure_server(SMALL_PROFILE)
    for figure, value in large.items():
        table.add(workload.name, figure, value)
    for figure, growth in GROWTH.items():
        table.add(workload.name, growth, large[figure] / small[figure])
