"""What the methods that use toys share: the ensemble, new pools, and the record of their use."""

from collections.abc import Mapping, Sequence
from typing import Any

from hepstatlim.methods.toys.ensembles import Frequentist, Hybrid, Source
from hepstatlim.methods.toys.experiment import Experiment
from hepstatlim.methods.toys.pool import Pool
from hepstatlim.methods.toys.statistics import Statistic
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.options import Options


class Study:
    """The toys of one model under one set of options."""

    def __init__(
        self, model: Model, options: Options, statistic: str, experiment: Experiment | None = None
    ) -> None:
        self.model, self.options = model, options
        self.experiment = experiment or Experiment(model, options)
        hybrid = options.systematics == "hybrid"
        self.ensemble = (Hybrid if hybrid else Frequentist)(self.experiment)
        self.warnings: list[str] = []
        self.assumptions: dict[str, Any] = {
            "calculator": "toys",
            "statistic": options.statistic or statistic,
            "ensemble": "hybrid" if hybrid else "frequentist",
            "seed": options.seed,
            "toys": 0,
            "failed": 0,
        }
        if model.nuisances:
            self.assumptions["systematics"] = "hybrid" if hybrid else "profile"
        if model.nuisances and not hybrid:
            fitted = options.asimov == "postfit" and any(c.observed for c in model.channels)
            self.assumptions["asimov"] = "postfit" if fitted else "prefit"
        self._pools = 0

    def pool(
        self, nodes: Floats, shares: Mapping[Source, float], *, discovery: bool = False
    ) -> Pool:
        """Return an empty pool with a stream of random numbers of its own."""
        self._pools += 1
        name = self.assumptions["statistic"]
        statistic = Statistic(name, self.experiment, nodes.tolist(), discovery=discovery)
        return Pool(self.ensemble, statistic, shares, self._pools)

    def record(self, pool: Pool, warnings: Sequence[str] = ()) -> None:
        """Note the toys that a result rests on."""
        self.assumptions["toys"] += pool.size
        self.assumptions["failed"] += pool.failed
        self.warnings += warnings
