"""Flies cases into a folder, to the end or on from where they stopped. Campaigns and sweeps share it."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from fcs.realtime import lifetime
from hil.campaign import folder, workers
from hil.campaign.cases import Case, Outcome, unflown
from hil.campaign.folder import Header, Journal
from hil.campaign.results import open_results
from hil.campaign.workers import Crew, Pool, WorkerDiedError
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
        while waiting and not self.signals:
            suspects, _ = self._fly_until_a_death(waiting, case, total)
            for number in suspects:  # each alone, to tell which of them kills its worker
                _, cause = self._fly_until_a_death([number], case, total)
                if cause and not self.signals:
                    self.journal.add(unflown(number, case(number), f"its worker died of {cause}"))

    def _fly_until_a_death(
        self, waiting: list[int], case: Callable[[int], Case], total: int
    ) -> tuple[list[int], str | None]:
        """Takes cases from `waiting`. If a worker dies, returns those that were under way, and the cause."""
        under_way: list[int] = []
        flying: set[Future[Outcome]] = set()
        try:
            while (waiting or flying) and not self.signals:
                self.crew.on_progress(len(self.journal.done), total)
                while waiting and len(flying) < self.pool.window:
                    under_way.append(number := waiting.pop())
                    self.journal.write_case(number, made := case(number))
                    with self.pool.explaining():
                        flying.add(self.pool.submit(number, made))
                landed, flying = wait(flying, 0.2, FIRST_COMPLETED)
                with self.pool.explaining():
                    outcomes = [flight.result() for flight in landed]
                    if not landed:
                        self.pool.idle()
                for outcome in outcomes:
                    self.journal.add(outcome)
                    under_way.remove(outcome.case)
        except WorkerDiedError as error:
            return under_way, str(error)
        return [], None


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
