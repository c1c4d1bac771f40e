"""Flies cases into a folder, to the end or on from where they stopped. Campaigns and sweeps share it."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from fcs.realtime import lifetime
from hil.campaign import folder, workers
from hil.campaign.cases import Case, Outcome
from hil.campaign.folder import Header, Journal
from hil.campaign.results import open_results
from hil.campaign.workers import Crew, Pool
from plant_server.scenario.spec import Scenario, TelemetrySettings


@dataclass(frozen=True)
class Runner:
    journal: Journal
    pool: Pool
    crew: Crew
    signals: list[int]  # caught so far

    def fly(self, numbers: range, case: Callable[[int], Case], total: int) -> None:
        """Those that the journal lacks. After Ctrl-C it returns with what has landed."""
        waiting = [number for number in reversed(numbers) if number not in self.journal.done]
        flying: set[Future[Outcome]] = set()
        while (waiting or flying) and not self.signals:
            self.crew.on_progress(len(self.journal.done), total)
            while waiting and len(flying) < self.pool.window:
                number = waiting.pop()
                self.journal.write_case(number, made := case(number))
                with self._explaining():
                    flying.add(self.pool.submit(number, made))
            landed, flying = wait(flying, 0.2, FIRST_COMPLETED)
            outcomes = []
            with self._explaining():
                outcomes = [flight.result() for flight in landed]
                if not landed:
                    self.pool.idle()
            for outcome in outcomes:
                self.journal.add(outcome)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            with self.pool.explaining():
                yield
        except ChildProcessError:
            if not self.signals:  # else the same signal has stopped the workers
                raise


@contextmanager
def running(out: Path | None, header: Header, nominal: Case, crew: Crew) -> Iterator[Runner]:
    """No folder is made before all else has been checked. The table is written however it ends."""
    folder.check(out)
    with (
        workers.pool(crew, header.runs) as pool,
        lifetime.on_stop_signal(lambda: None) as signals,
        folder.journal(out, header, nominal) as journal,
    ):
        try:
            yield Runner(journal, pool, crew, signals)
        finally:
            open_results(journal.folder).write()


def unwatched(scenario: Scenario) -> Scenario:
    """Cases fly side by side, so none can have the scenario's telemetry endpoint."""
    return replace(scenario, telemetry=TelemetrySettings())
