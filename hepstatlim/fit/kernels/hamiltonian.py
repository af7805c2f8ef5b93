"""Hamiltonian Monte Carlo on a binned model, with reflection at the bounds.

See Neal, "MCMC using Hamiltonian dynamics" (arXiv:1206.1901), sections 3 and 5.1.
"""

import math
from typing import NamedTuple

import numpy as np

from hepstatlim.fit.kernels.arrays import Indices, Point, Problem, Tables
from hepstatlim.fit.kernels.compiling import helper, kernel
from hepstatlim.fit.kernels.deviance import deviance, gradient
from hepstatlim.fit.kernels.vectors import add_into, copy_into
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.densities import poisson_deviance
from hepstatlim.model.interpolation import factor

_ACCEPTANCE, _LONGEST_STEP, _MOST_STEPS, _MOST_BOUNCES = 0.85, 0.9, 200, 100
_CAREFUL = 0.12  # short steps now and then let a chain in and out of narrow places


class Space(NamedTuple):
    """The coordinates that are sampled.

    The last, if there is a signal, is its strength times the factors that all of it has in common.
    That straightens the ridge along which they trade off.
    """

    parameter: Indices  # (coordinates,)
    squared: Flags  # whether the parameter is the coordinate's square
    power: Floats  # the density holds the coordinate to this power, for Jacobian and prior
    lower: Floats
    upper: Floats
    signal_cell: Flags  # (cells,)
    signed_bin: Flags  # (bins,) whether the nominal signal is negative
    common_factors: Indices
    common_locals: Indices  # per-bin parameters
    knots: Floats  # values of the signal strength; none without one
    bias: Floats  # (knots,) the log of the prior that it is sampled under


class Target(NamedTuple):
    """A density, with the arrays that evaluating it fills."""

    tables: Tables
    problem: Problem
    space: Space
    x: Floats  # (parameters,)
    point: Point
    slopes: Floats  # (parameters,) of the deviance
    parts: Floats  # (2, bins) background and signal
    common: Floats  # (parameters,) the slopes of the logarithm of the common factors


class Draws(NamedTuple):
    """A row per step of a chain."""

    position: Floats  # (steps, coordinates)
    force: Floats  # (steps, coordinates) the gradient of the log density
    slopes: Floats  # (steps, parameters)
    x: Floats  # (steps, parameters)
    expected: Floats  # (steps, bins)
    energy: Floats  # (steps,) minus the log density


@kernel
def energy(target: Target, u: Floats, force: Floats) -> float:
    """Return minus the log density at some coordinates, and write the log density's gradient."""
    space, x = target.space, target.x
    for i in range(u.size):
        if not space.lower[i] <= u[i] <= space.upper[i]:
            return math.inf
        x[space.parameter[i]] = u[i] * u[i] if space.squared[i] else u[i]
    total, common, in_log_mu = 0.0, 1.0, 0.0
    if space.knots.size:
        common = common_factor(target)
        mu = x[space.parameter[-1]] = u[-1] / common
        if not (common > 0.0 and space.knots[0] <= mu <= space.knots[-1]):
            return math.inf
        k = 0
        while space.knots[k + 1] < mu:
            k += 1
        slope = (space.bias[k + 1] - space.bias[k]) / (space.knots[k + 1] - space.knots[k])
        total = math.log(common) - space.bias[k] - slope * (mu - space.knots[k])
    total += 0.5 * (deviance(target.tables, target.problem, x, target.point) + _cut(target))
    gradient(target.tables, x, target.point, target.slopes)
    if space.knots.size:
        in_mu = slope - 0.5 * target.slopes[space.parameter[-1]]
        force[-1], in_log_mu = in_mu / common, in_mu * mu + 1.0
    for i in range(u.size - (space.knots.size > 0)):
        p = space.parameter[i]
        force[i] = -0.5 * target.slopes[p] - in_log_mu * target.common[p]
        force[i] *= 2.0 * u[i] if space.squared[i] else 1.0
        if space.power[i] != 0.0:
            total -= space.power[i] * math.log(u[i])
            force[i] += space.power[i] / u[i]
    return total if abs(total) < math.inf else math.inf


@kernel
def common_factor(target: Target) -> float:
    """Return the product of the signal's common factors at ``target.x``, and fill in its slopes."""
    tables, product = target.tables, 1.0
    target.common.fill(0.0)
    for f in target.space.common_factors:
        p = tables.factors[0, f]
        value, slope, _ = factor(tables.factors[1, f], tables.factor_table, f, target.x[p])
        product *= value
        target.common[p] += slope / value
    for p in target.space.common_locals:
        product *= target.x[p]
        target.common[p] += 1.0 / target.x[p]
    return product


@kernel
def energies(target: Target, points: Floats) -> Floats:
    """Return minus the log density at each row of coordinates."""
    out, force = np.empty(points.shape[0]), np.empty(points.shape[1])
    for row in range(out.size):
        out[row] = energy(target, points[row], force)
    return out


@helper
def _cut(target: Target) -> float:
    """Cut each bin's signal and background at 0 as the quadrature does. Return the change."""
    tables, point, space, parts = target.tables, target.point, target.space, target.parts
    parts.fill(0.0)
    for cell in range(tables.nominal.size):
        parts[int(space.signal_cell[cell]), tables.cell_bin[cell]] += point.cell_yield[cell]
    change, any_signal, any_cut = 0.0, space.knots.size == 0, False
    for b in range(point.expected.size):
        background, signal, count = parts[0, b], parts[1, b], target.problem.counts[b]
        any_signal |= signal > 0.0
        if space.signed_bin[b] and signal < 0.0:  # it may take away the background, and no more
            parts[0, b] = parts[1, b] = background = background + signal
        if background < 0.0 or signal < 0.0:
            expected = max(background, 0.0) + max(signal, 0.0)
            value, point.pull[b], _ = poisson_deviance(count, expected)
            change += value - poisson_deviance(count, point.expected[b])[0]
            point.expected[b], any_cut = expected, True
        if count > 0.0 and point.expected[b] <= 0.0:
            return math.inf
    for cell in range(tables.nominal.size if any_cut else 0):
        if parts[int(space.signal_cell[cell]), tables.cell_bin[cell]] < 0.0:
            point.cell_yield[cell] = point.cell_scale[cell] = 0.0
    return change if any_signal else math.inf


@kernel
def run_chain(
    target: Target,
    covariance: Floats,
    jumps: Floats,
    start: Floats,
    momenta: Floats,
    chances: Floats,
    step: float,
    learning: float,
    out: Draws,
) -> float:
    """Fill ``out`` with one draw per row of ``momenta``. Return the step, tuned if ``learning``.

    ``chances`` has five uniform numbers per draw. ``jumps`` are moves between minima, both ways.
    """
    size = start.size
    u, force, trial, trial_force = start.copy(), np.empty(size), np.empty(size), np.empty(size)
    velocity = np.empty(size)
    now = energy(target, u, force)
    _keep(target, u, force, now, out, 0)
    for row in range(momenta.shape[0]):
        chance, momentum = chances[row], momenta[row]
        for i in range(size):
            trial[i], trial_force[i] = u[i], force[i]
        length = step * (0.7 + 0.5 * chance[0])
        steps = min(int((1.0 + 1.4 * chance[1]) / length) + 1, _MOST_STEPS)
        if chance[0] < _CAREFUL:
            length *= 0.01 ** (chance[0] / _CAREFUL)
        then, excess = now, -_kinetic(covariance, momentum, velocity)
        for _ in range(steps):
            add_into(0.5 * length, trial_force, momentum)
            _drift(target.space, covariance, trial, momentum, velocity, length)
            then = energy(target, trial, trial_force)
            if not then < now + 1e3 + size:
                break
            add_into(0.5 * length, trial_force, momentum)
        excess += then - now + _kinetic(covariance, momentum, velocity)
        accept = math.exp(-max(excess, 0.0)) if excess < math.inf else 0.0
        step = min(step * math.exp(learning * (accept - _ACCEPTANCE)), _LONGEST_STEP)
        if chance[2] < accept:
            u, trial, force, trial_force, now = trial, u, trial_force, force, then
            _keep(target, u, force, now, out, row)
        elif row:
            _repeat(out, row)
        if jumps.shape[0]:
            for i in range(size):
                trial[i] = u[i] + jumps[int(chance[3] * jumps.shape[0]), i]
            then = energy(target, trial, trial_force)
            if chance[4] < math.exp(now - then):
                u, trial, force, trial_force, now = trial, u, trial_force, force, then
                _keep(target, u, force, now, out, row)
    return step


@helper
def _kinetic(covariance: Floats, momentum: Floats, velocity: Floats) -> float:
    """Write the velocity, and return the kinetic energy."""
    np.dot(covariance, momentum, velocity)
    total = 0.0
    for i in range(momentum.size):
        total += 0.5 * momentum[i] * velocity[i]
    return total


@helper
def _drift(
    space: Space, covariance: Floats, u: Floats, momentum: Floats, velocity: Floats, time: float
) -> None:
    """Move in a straight line, and bounce off the bounds."""
    _kinetic(covariance, momentum, velocity)
    for _ in range(_MOST_BOUNCES):
        wall, until = -1, time
        for i in range(u.size):
            room = (space.upper[i] if velocity[i] > 0.0 else space.lower[i]) - u[i]
            if abs(room) < until * abs(velocity[i]):
                wall, until = i, abs(room / velocity[i])
        for i in range(u.size):
            u[i] += until * velocity[i]
        if wall < 0:
            return
        time -= until
        push = 2.0 * velocity[wall] / covariance[wall, wall]
        momentum[wall] -= push
        for i in range(u.size):
            velocity[i] -= push * covariance[wall, i]
    u[0] = math.nan  # caught in a corner: the move is rejected


@helper
def _keep(target: Target, u: Floats, force: Floats, value: float, out: Draws, row: int) -> None:
    copy_into(u, out.position[row])
    copy_into(force, out.force[row])
    copy_into(target.slopes, out.slopes[row])
    copy_into(target.x, out.x[row])
    copy_into(target.point.expected, out.expected[row])
    out.energy[row] = value


@helper
def _repeat(out: Draws, row: int) -> None:
    for table in (out.position, out.force, out.slopes, out.x, out.expected):
        copy_into(table[row - 1], table[row])
    out.energy[row] = out.energy[row - 1]
