"""Bisects one key, between a value that passes and one that fails."""

from collections.abc import Sequence

import msgspec

from hil.campaign.cases import Outcome

Number = int | float


class Bisection(msgspec.Struct, frozen=True):
    """Cases 0 and 1 are the two ends. Each later case halves the remaining interval."""

    passing: Number
    failing: Number
    resolution: Number  # an int if the key takes only integers

    def wrong_end(self, outcomes: Sequence[Outcome]) -> str | None:
        if outcomes and outcomes[0].case == 0 and not outcomes[0].passed:
            return f"{self.passing} was to pass, but fails: {outcomes[0].reasons}"
        if any(outcome.case == 1 and outcome.passed for outcome in outcomes):
            return f"{self.failing} was to fail, but passes"
        return None

    def bracket(self, outcomes: Sequence[Outcome]) -> tuple[Number | None, Number | None]:
        """Return the closest passing and failing values, or Nones until both ends are confirmed."""
        if len(outcomes) < 2 or self.wrong_end(outcomes):
            return None, None
        latest = {outcome.passed: outcome.inputs[0] for outcome in outcomes}
        return latest[True], latest[False]

    def next_value(self, outcomes: Sequence[Outcome]) -> Number | None:
        passes, fails = self.bracket(outcomes)
        if passes is None or fails is None or abs(fails - passes) <= self.resolution:
            return None
        middle = (passes + fails) // 2 if isinstance(self.resolution, int) else (passes + fails) / 2
        return None if middle in (passes, fails) else middle
