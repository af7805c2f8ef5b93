"""Read a datacard into a model, or into one for each mass."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hepstatlim.io import input_limits as limits
from hepstatlim.io.axis_titles import Axis
from hepstatlim.io.combine.card import Card
from hepstatlim.io.combine.histogram_files import HistogramFiles
from hepstatlim.io.combine.mc_stats import with_mc_stats
from hepstatlim.io.combine.parameters import POI, card_parameters
from hepstatlim.io.combine.parsing import parse_card
from hepstatlim.io.combine.processes import Effect, Process, read_process
from hepstatlim.io.combine.rate_factors import RateFactors
from hepstatlim.io.combine.templates import DATA, Templates, mass_text, needs_mass, stored_masses
from hepstatlim.io.locating import located
from hepstatlim.io.text_files import read_text
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import finite
from hepstatlim.model.errors import InputError
from hepstatlim.model.modifiers import Linear
from hepstatlim.model.samples import Channel

Keywords = Mapping[str, object] | None


class _Opened(NamedTuple):
    """A parsed card, with what all its masses share."""

    card: Card
    folder: Path
    words: dict[str, str]
    files: HistogramFiles
    processes: dict[int, Process | None]
    """That of each column at the last mass. Those without ``$MASS`` are read only once."""

    def masses(self) -> list[float]:
        return stored_masses(self.card, self.folder, self.words, self.files)


def read_datacard(
    path: str | PathLike[str], mass: float | None = None, keywords: Keywords = None
) -> Model:
    """Return the model of a Combine datacard.

    ``mass`` stands for ``$MASS`` in its shapes lines, and ``keywords`` for any other ``$NAME``.
    """
    with _opened(Path(path), keywords) as opened:
        if mass is None and needs_mass(opened.card):
            masses = ", ".join(map(mass_text, opened.masses()))
            raise InputError(
                f"The card uses $MASS, and its files hold the masses {masses or '(none)'}. "
                "Choose one with --mass, or load(file, mass=), or scan them all."
            )
        return _stored_model(opened, mass)


def read_datacards(
    path: str | PathLike[str], masses: Iterable[float] | None = None, keywords: Keywords = None
) -> dict[float, Model]:
    """Return a model for each mass, by default for all that the card's files hold."""
    with _opened(Path(path), keywords) as opened:
        chosen = opened.masses() if masses is None else list(masses)
        if not chosen:
            raise InputError(
                "No mass has a histogram for every process. Check the shapes lines."
                if needs_mass(opened.card)
                else "The card has no $MASS, so it is one model. Scan a card for each mass."
            )
        return {finite(mass, "A mass"): _stored_model(opened, mass) for mass in chosen}


@contextmanager
def _opened(path: Path, keywords: Keywords) -> Iterator[_Opened]:
    if not isinstance(keywords, Mapping | None):
        raise InputError('keywords must map names to values, as in {"ERA": 2018}.')
    words = {str(name).removeprefix("$"): str(value) for name, value in (keywords or {}).items()}
    for name in words.keys() & {"", "MASS", "PROCESS", "CHANNEL", "SYSTEMATIC"}:
        raise InputError(f"keywords cannot set ${name}. Give a mass as mass=.")
    text = read_text(path, limits.CARD_BYTES)
    # Overflows end as numbers that are not finite, which the model refuses.
    with located(path), HistogramFiles() as files, np.errstate(all="ignore"):
        yield _Opened(parse_card(text), path.parent, words, files, {})


def _stored_model(opened: _Opened, mass: float | None) -> Model:
    """Return the model at a mass. If the files lack that mass, list those that they hold."""
    mass = None if mass is None else finite(mass, "mass")
    try:
        return _model(opened, mass)
    except InputError:
        stored = opened.masses()
        if mass is None or not stored or mass in stored:
            raise
        raise InputError(
            f"Not every process has a histogram for the mass {mass_text(mass)}. "
            f"The card's files hold the masses {', '.join(map(mass_text, stored))}."
        ) from None


def _model(opened: _Opened, mass: float | None) -> Model:
    card, folder, words, files, known = opened
    if mass is not None:
        words = words | {"MASS": mass_text(mass)}
    templates = Templates(card, folder, words, files)
    parameters = list(card_parameters(card).values())
    starts = {p.name: p.start for p in parameters}
    channels = []
    by_channel, tally = _processes(card, templates, mass, known), limits.Tally("The card")
    for name, processes in by_channel.items():
        _check_channel(name, processes)
        tally.channel(len(processes[0].sample.nominal), len(processes) * (name in card.mc_stats))
    for name, processes in by_channel.items():
        samples, settings = [process.sample for process in processes], card.mc_stats.get(name)
        counted = all(process.errors is None for process in processes)
        if settings and not counted:
            samples, per_bin = with_mc_stats(name, processes, settings, starts)
            parameters += per_bin
        observed = _observed(name, card.observations[name], None if counted else templates)
        axis = Axis() if counted else templates.axis(name)
        channels.append(Channel(name, tuple(samples), observed, *axis))
    used = {name for c in channels for sample in c.samples for name in sample.parameters}
    kept = tuple(p for p in parameters if p.name in used)
    limits.SHARED_PARAMETERS.check(len(used & starts.keys()), "The card")
    groups = {name: tuple(filter(used.__contains__, names)) for name, names in card.groups.items()}
    return Model(tuple(channels), kept, POI, conventions={"format": "Combine"}, groups=groups)


def _processes(
    card: Card, templates: Templates, mass: float | None, known: dict[int, Process | None]
) -> dict[str, list[Process]]:
    """Return the processes of each channel, with their rateParams."""
    effects: dict[int, list[Effect]] = defaultdict(list)
    for name, nuisance in card.nuisances.items():
        for index, entry in nuisance.entries.items():
            effects[index].append(Effect(name, nuisance, entry))
    factors = RateFactors(card, mass)
    processes: dict[str, list[Process]] = {name: [] for name in card.observations}
    for index, column in enumerate(card.columns):
        line = card.shapes_of(column.channel, column.process)
        source = templates if line else None
        mc_stats = card.mc_stats.get(column.channel)
        with located(column):
            if index not in known or "$MASS" in "".join(line or ()):
                known[index] = read_process(column, effects[index], source, mc_stats)
            if not (process := known[index]):
                continue
            samples = factors.applied(process.sample, card.rate_params.get(index, ()))
            if len(samples) > 1 and source and mc_stats and mc_stats.threshold >= 0:
                raise InputError(
                    f"autoMCStats cannot follow a yield of the form a + b * {POI}. "
                    "Give the two terms a process each."
                )
        processes[column.channel] += [process._replace(sample=sample) for sample in samples]
    return processes


def _check_channel(name: str, processes: list[Process]) -> None:
    if all(Linear(POI) in process.sample.modifiers for process in processes):
        raise InputError(
            f"Channel {name!r} has no background. Add one; for none, give it a rate such as 1e-6."
        )
    sizes = {len(process.sample.nominal): process.sample.name for process in processes}
    if len(sizes) > 1:
        listed = " and ".join(f"{process!r} has {size}" for size, process in sizes.items())
        raise InputError(
            f"The processes in channel {name!r} differ in their bins: {listed}. "
            "Give each a shapes line, with histograms of one binning."
        )


def _observed(
    channel: str, stated: float | None, templates: Templates | None
) -> tuple[float, ...] | None:
    if templates is None:
        if stated == -1:
            raise InputError(f"Channel {channel!r} has no histogram for an observation of -1.")
        return None if stated is None else (stated,)
    counts = templates.histogram(channel, DATA).values
    if stated is not None and stated != -1 and abs(counts.sum() - stated) > 0.005 * stated:
        raise InputError(
            f"The observation in channel {channel!r} is {stated:g}, but {DATA} holds "
            f"{counts.sum():g} events. Correct it, or write -1 to take the histogram's."
        )
    return tuple(counts.tolist())
