"""Fill every region, mass and variation of a plan from chunks of events."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from hepstatlim.analysis.operations import Values, undefined
from hepstatlim.analysis.plans import Plan, Selection, View
from hepstatlim.analysis.program import Evaluation, Term
from hepstatlim.analysis.sums import OUTSIDE, CellSums, Sums, joined
from hepstatlim.io.ntuples import Chunk
from hepstatlim.model.arrays import Positions
from hepstatlim.model.errors import InputError

_NAN_CURE = (
    "Causes are an index past the end of a list, a NaN in a branch, x/0, the root or logarithm of "
    "a negative number, and % of a negative or fractional one. Add a cut that excludes them, "
    "such as nJet > 0, !isnan(x) or x > 0."
)


class Filler:
    """Adds up events. No event is lost without an error."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        nominal = plan.views[0]
        masses, bins = len(nominal.selections), plan.regions[-1].bins.stop
        variants = sum(len(view.weights) for view in plan.views)
        cuts = max((len(selection.passed) for selection in nominal.selections[0]), default=0)
        # Even the counts before the last cut could give away those of a hidden region.
        self._blind = any(region.hidden for region in plan.regions)
        self._values = np.zeros((variants, masses, bins))
        self._variances = np.zeros((masses, bins))
        self._flow = np.zeros((masses, len(plan.regions), cuts + 1, 2))
        self._cells = CellSums.none(masses)
        self._stored = np.zeros(3)
        self._faults: Counter[tuple[str, str, int]] = Counter()
        self._turn = 0
        """Which view and mass is being filled, so that a fault counts each event once."""
        # Few enough events at a time that the values of the steps stay in the processor's cache.
        self._block = 2**16 if len(plan.program.steps) < 100 else 2**14

    def add(self, chunk: Chunk) -> None:
        """Fill some more events."""
        columns = {name: chunk.columns[name] for name in self._plan.program.branches}
        for block in chunk._replace(columns=columns).blocks(self._block):
            nominal, self._turn = Evaluation(self._plan.program, block), 0
            with np.errstate(invalid="ignore", over="ignore"):  # such weights are counted
                self._fill_nominal(nominal, block.size)
                for view in self._plan.views[1:]:
                    self._fill_varied(view, nominal.fork())

    def sums(self, events: str) -> Sums:
        """Return the sums, or the first fault. ``events`` says which were read."""
        for (problem, cure, _), count in self._faults.items():
            share = "some" if self._blind else f"{count:,}"
            raise InputError(f"For {share} of {events}, {problem}. {cure}")
        return Sums(self._values, self._variances, 0.0, self._flow, self._cells, self._stored)

    def _fill_nominal(self, values: Evaluation, size: int) -> None:
        view = self._plan.views[0]
        weights = _product([values(factor) for factor in view.weights[0]], size)
        if not np.isfinite(weights.sum()):  # no fault unless such an event is selected
            weights = np.where(np.isfinite(weights), weights, 0.0)
        if not self._blind:
            self._stored += size, weights.sum(), np.einsum("i,i", weights, weights)
        in_cells = len(view.selections) > 1
        places = np.full((len(view.selections), size * in_cells), OUTSIDE, np.int32)
        hidden, flows = np.zeros(size, bool), dict[int, tuple[int, float]]()
        for row, selections in view.selections.items():
            at_mass = values.fork() if row else values
            events, bins = self._placed(at_mass, selections, hidden)
            if in_cells:
                places[row, events] = bins
            if row in self._plan.filled:
                self._fill(view, row, values, events, bins)
                squares = np.square(weights.take(events))
                self._variances[row] += np.bincount(bins, squares, self._variances.shape[1])
                if not self._blind:
                    self._add_flow(row, at_mass, selections, weights, flows)
                    self._add_last_cut(row, bins)
        if in_cells:
            placed = (places != OUTSIDE).any(axis=0)
            self._count(
                placed & hidden,
                "a control region at one mass overlaps a signal region at another",
                "That would unblind it: keep the control regions clear of every mass's window.",
            )
            sums = np.column_stack([weights[placed], np.square(weights[placed])])
            self._cells = joined([self._cells, CellSums(places.T[placed], sums)])

    def _fill_varied(self, view: View, values: Evaluation) -> None:
        for position, (row, selections) in enumerate(view.selections.items()):
            at_mass = values.fork() if position else values
            self._fill(view, row, values, *self._placed(at_mass, selections, None))

    def _fill(
        self, view: View, row: int, values: Evaluation, events: Positions, bins: Positions
    ) -> None:
        chosen, huge = values.of(events), None
        for variant, factors in view.weights.items():
            weights = _product([chosen(factor) for factor in factors], events.size)
            sums = np.bincount(bins, weights, self._values.shape[2])
            self._values[variant, row] += sums
            if not np.abs(sums).max() < 1e100:
                huge = ~(np.abs(weights) < 1e90)
        if huge is not None:
            for factor in dict.fromkeys(f for factors in view.weights.values() for f in factors):
                self._count(~np.isfinite(chosen(factor)), f"{factor.where} is not finite")
            self._count(huge, "the weight is over 1e90", "Check its factors.")

    def _add_flow(
        self,
        row: int,
        values: Evaluation,
        selections: Sequence[Selection],
        weights: Values,
        known: dict[int, tuple[int, float]],
    ) -> None:
        for selection in selections:
            for position, term in enumerate(selection.passed):
                if term.step not in known:
                    passed = _decided(values(term))
                    weight = float(np.einsum("i,i", weights, passed.astype(float)))
                    known[term.step] = int(np.count_nonzero(passed)), weight
                self._flow[row, selection.region, position] += known[term.step]

    def _add_last_cut(self, row: int, bins: Positions) -> None:
        """Keep as the last entry of each flow the events that are in the bins."""
        entries = np.bincount(bins, minlength=self._values.shape[2])
        starts = [region.first for region in self._plan.regions]
        self._flow[row, :, -1, 0] += np.add.reduceat(entries, starts)
        self._flow[row, :, -1, 1] = np.add.reduceat(self._values[0, row], starts)

    def _placed(
        self, values: Evaluation, selections: Sequence[Selection], hidden: Values | None
    ) -> tuple[Positions, Positions]:
        """Return the events of the visible regions and their bins, and mark those of the others."""
        self._turn += 1
        members, placed = [], [(np.zeros(0, np.intp),) * 2]
        blamed: dict[Term, Values] = {}
        for selection in selections:
            region = self._plan.regions[selection.region]
            passed = values(selection.passed[-1])
            if passed.dtype != bool and not region.hidden:
                for cut in selection.cuts:
                    unknown = undefined(passed) & undefined(values(cut))
                    blamed[cut] = unknown | blamed.get(cut, False)
            events, bins = self._binned(values, selection, np.flatnonzero(_decided(passed)))
            members.append((region, events))
            if not region.hidden:
                placed.append((events, bins))
            elif hidden is not None:
                hidden[events] = True
        for cut, unknown in blamed.items():
            self._count(unknown, f"{cut.where} is undefined")
        if len(members) > 1:
            taken = np.zeros(passed.size, bool)
            for _, events in members:
                taken[events] = True
            if np.count_nonzero(taken) < sum(events.size for _, events in members):
                for (first, in_first), (second, in_second) in combinations(members, 2):
                    if not (first.hidden and second.hidden):
                        self._count(
                            np.isin(in_first, in_second),
                            f"the cuts of both regions {first.name!r} and {second.name!r} pass",
                            "An event must not count twice: make the cuts exclusive.",
                        )
        events, bins = map(np.concatenate, zip(*placed, strict=True))
        return events, bins

    def _binned(
        self, values: Evaluation, selection: Selection, events: Positions
    ) -> tuple[Positions, Positions]:
        region, variable = self._plan.regions[selection.region], selection.variable
        if variable is None:
            return events, np.full(events.size, region.first)
        x, edges = values(variable).take(events), region.edges
        if not (inside := (x >= edges[0]) & (x < edges[-1])).all():
            if not region.hidden:
                self._count(undefined(x), f"{variable.where} is undefined")
            if region.overflow == "drop":
                events, x = events[inside], x[inside]
            elif region.overflow == "error" and not region.hidden:
                self._count(
                    ~inside,
                    f"{variable.where} is outside the bins, which reach from "
                    f"{edges[0]:g} to below {edges[-1]:g}",
                    'Widen the bins, or set overflow = "fold" or "drop" in the region.',
                )
        return events, region.first + region.inner_edges.searchsorted(x, "right")

    def _count(self, events: Values, problem: str, cure: str = _NAN_CURE) -> None:
        if count := np.count_nonzero(events):
            self._faults[problem, cure, self._turn] += int(count)


def _decided(passed: Values) -> Values:
    return passed if passed.dtype == bool else passed == 1


def _product(factors: Sequence[Values], size: int) -> Values:
    product = factors[0].astype(float, copy=False) if factors else np.ones(size)
    for factor in factors[1:]:
        product = product * factor
    return product
