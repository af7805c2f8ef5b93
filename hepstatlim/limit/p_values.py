"""The p-value of the background against mass, and how it shows itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hepstatlim.limit.table import Columns, MassTable, assumption_rows, p_value_columns
from hepstatlim.model.formatting import rounded
from hepstatlim.model.hypothesis_results import Significance


@dataclass(frozen=True, kw_only=True, repr=False)
class PValues(MassTable):
    """The local significance at each mass, and the global one. That is None if not asked for."""

    masses: tuple[float, ...]
    local: tuple[Significance, ...]
    mass: float
    """Where the local p-value is smallest."""
    local_p: float
    local_z: float
    global_p: float | None = None
    """The probability that background alone gives as large a q0 at any of the masses."""
    global_z: float | None = None
    """0 where the global p-value is above a half."""
    mc_error: float | None = None
    """The noise on the global p-value from a finite number of toys."""
    trial_factor: float | None = None
    """The global p-value over the smallest local one."""
    extrapolated: bool = False
    """Whether the toys could not reach the data, so that upcrossings gave the global p-value."""
    toys: int | None = None
    failed: int = 0
    seed: int | None = None
    asimov: str | None = None
    """Whether the toys are drawn about the background's fit to the data, or its nominal values."""
    labels: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    @property
    def injected(self) -> str:
        """The signal whose prediction stands in for the data, if any."""
        return max(x.conventions.get("injected", "") for x in self.local)

    def headline(self) -> str:
        """Return the largest local significance and the global one."""
        local = f"Local Z = {self.local_z:.2f} at m = {self.mass:g} {self.mass_unit}".strip()
        local = self._if_injected(local)
        if self.global_z is None:
            return local
        return f"{local}, global Z = {self.global_z:.2f}" + " (extrapolated)" * self.extrapolated

    def rows(self) -> dict[str, str]:
        """Return both p-values, the trial factor and the assumptions."""
        rows = {"local p": f"{self.local_p:.3g}"}
        if self.global_p is not None:
            rows["global p"] = rounded(self.global_p, self.mc_error) + " (mc_error)" * bool(
                self.mc_error
            )
            rows["trial factor"] = f"{self.trial_factor:.3g}"
        if self.toys is not None:
            rows["shared toys"] = (
                f"{self.toys}, of which {self.failed} failed ({self.asimov}, seed {self.seed})"
            )
        if self.extrapolated:
            rows["extrapolated"] = "by upcrossings (Gross and Vitells), beyond the toys' reach"
        return rows | assumption_rows(self.local)

    def columns(self) -> Columns:
        """Return the table with a row per mass."""
        masses = f"mass [{self.mass_unit}]" if self.mass_unit else "mass"
        return {masses: [f"{mass:g}" for mass in self.masses]} | p_value_columns(self.local)
