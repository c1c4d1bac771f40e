"""Flies the cases of a campaign or a sweep into a folder, resuming where an earlier attempt stopped."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from fcs.realtime import lifetime
from hil.campaign import folder, workers
from hil.campaign.cases import Case, Outcome, fly_case, unflown
from hil.campaign.folder import Header, Journal
from hil.campaign.results import open_results
from hil.campaign.workers import Pool, PoolOptions, WorkerDiedError
from plant_server.scenario.spec import Scenario, TelemetrySettings


@dataclass(frozen=True)
class Runner:
    journal: Journal
    pool: Pool
    pool_options: PoolOptions
    signals: list[int]  # the stop signals caught so far

    def fly(self, numbers: range, case: Callable[[int], Case], total: int) -> None:
        """Fly the cases that are not yet in the journal. Returns early after Ctrl-C."""
        waiting = [number for number in reversed(numbers) if number not in self.journal.done]
        while waiting and not self.signals:
            suspects, _ = self._fly_until_worker_dies(waiting, case, total)
            for number in suspects:  # fly each alone, to find the one that kills its worker
                _, cause = self._fly_until_worker_dies([number], case, total)
                if cause and not self.signals:
                    self.journal.add(unflown(number, case(number), f"its worker died of {cause}"))

    def _fly_until_worker_dies(
        self, waiting: list[int], case: Callable[[int], Case], total: int
    ) -> tuple[list[int], str | None]:
        """Fly cases taken from `waiting`. If a worker dies, return the cases under way, and the cause."""
        under_way: list[int] = []
        flying: set[Future[Outcome]] = set()
        try:
            while (waiting or flying) and not self.signals:
                self.pool_options.on_progress(len(self.journal.done), total)
                while waiting and len(flying) < self.pool.window:
                    under_way.append(number := waiting.pop())
                    self.journal.write_case(number, made := case(number))
                    with self.pool.translating_errors():
                        flying.add(self.pool.submit(fly_case, number, made))
                finished, flying = wait(flying, 0.2, FIRST_COMPLETED)
                with self.pool.translating_errors():
                    outcomes = [flight.result() for flight in finished]
                    if not finished:
                        self.pool.idle()
                for outcome in outcomes:
                    self.journal.add(outcome)
                    under_way.remove(outcome.case)
        except WorkerDiedError as error:
            return under_way, str(error)
        return [], None


@contextmanager
def running(out: Path | None, header: Header, nominal: Case, pool_options: PoolOptions) -> Iterator[Runner]:
    """Yield a Runner. The folder is made only after all checks, and the table is written even on error."""
    folder.check(out)
    with (
        workers.pool(pool_options, header.runs) as pool,
        lifetime.on_stop_signal(lambda: None) as signals,
        folder.journal(out, header, nominal) as journal,
    ):
        try:
            yield Runner(journal, pool, pool_options, signals)
        finally:
            open_results(journal.folder).write()


def without_telemetry(scenario: Scenario) -> Scenario:
    """Return the scenario without telemetry, since parallel cases cannot share one endpoint."""
    return replace(scenario, telemetry=TelemetrySettings())
