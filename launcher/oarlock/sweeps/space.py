"""The overrides of a sweep: those that every trial shares, and those that vary."""

from collections.abc import Sequence
from dataclasses import dataclass

from oarlock.config import overrides as grammar
from oarlock.config.overrides import Override
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error


@dataclass(frozen=True)
class Space:
    overrides: list[Override]
    swept: list[Override]

    @classmethod
    def of(cls, given: Sequence[Override]) -> "Space":
        """Of two overrides of one key the later wins, so the earlier adds no trials."""
        last = {one.key: one for one in given}
        kept = [one for one in given if last[one.key] is one or not _varies(one)]
        for one in kept:
            if not is_interval(one) and not grammar.values_of(one):
                fix = "A range ends before its second number, as in range(0,3)."
                raise UsageError(error("bad-value", f"{one} has no values", fix))
        return cls(kept, [one for one in kept if _varies(one)])

    def grid(self) -> list[list[Override]]:
        for one in filter(is_interval, self.swept):
            fix = "Add hydra/sweeper=optuna to search it, or list values, as in a,b,c."
            raise UsageError(error("bad-value", f"{one} is an interval, which has no grid", fix))
        return list(grammar.trials(self.overrides))

    def at(self, point: Sequence[Override]) -> list[Override]:
        """With the values that a sweeper chose, in the order in which the keys were given."""
        chosen = {one.key: one for one in point}
        kept = [chosen.pop(one.key) if one in self.swept else one for one in self.overrides]
        return [*kept, *chosen.values()]


def is_interval(override: Override) -> bool:
    parsed = grammar.as_hydra_reads(override)
    return parsed is not None and parsed.is_interval_sweep()


def _varies(override: Override) -> bool:
    if grammar.exists(override.value or ""):
        return False
    parsed = grammar.as_hydra_reads(override)
    return parsed.is_sweep_override() if parsed else len(grammar.values_of(override)) > 1
