"""One round of a part of the benchmark, in which the profilers take turns."""
from collections.abc import Callable
from dataclasses import dataclass

from measure import Run, measure
from table import Figure, Table
from workloads import Workload


@dataclass(frozen=True)
class Round:
    number: int
    table: Table
    with_perf: bool
    report_limit_seconds: float

    def order(self, *profilers: str) -> list[str]:
        """It turns with each round, so that drift favours none of them."""
        names = [name for name in profilers if self.with_perf or name != "perf"]
        turn = self.number % len(names)
        return names[turn:] + names[:turn]

    def run(self, workload: Workload, *profilers: str) -> dict[str, Run]:
        return {name: measure(workload, name) for name in self.order(*profilers)}

    def compare(self, workload: Workload, figure: Figure, value: Callable[[str], float]) -> None:
        self.table.add(workload.name, figure, value("dwell"),
                       value("perf") if self.with_perf else None)


Step = Callable[[Round, Workload], None]
Plan = dict[str, tuple[Step, list[Workload]]]
