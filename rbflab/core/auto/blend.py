"""The automatic network: a few networks that see the table differently, and their blend."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from rbflab.core.arrays import FloatArray, IntArray, row_blocks
from rbflab.core.auto.kernel import Nodes, solve_exact
from rbflab.core.auto.metric import Freedom, learn_metric, single_precision
from rbflab.core.auto.scaling import Patches, fit_global, fit_patches, squared_error
from rbflab.core.auto.views import View, ramp_view, value_view, whitened
from rbflab.core.hidden import Sample
from rbflab.core.ridge import cholesky, cholesky_solve
from rbflab.core.threads import Workers

EXACT_ROWS = 3000
HELD_OUT_ROWS = 5000
STUDY_ROWS = 20_000
MAX_MIXED = 300
O = dict(steps=15, batch=300, last=0, lb=600, ramps=8, shr=50, keep=.15, lsteps=40, lbatch=500)


@dataclass(frozen=True)
class Recipe:
    """How one network of the blend sees the table."""

    ramps: bool
    whitening: float | None
    smooth: bool
    freedom: Freedom


RECIPES = (
    Recipe(ramps=True, whitening=None, smooth=False, freedom=Freedom(0.5, coordinate=0.3)),
    Recipe(ramps=False, whitening=None, smooth=False, freedom=Freedom(0.5, mixing=1.0)),
    Recipe(ramps=False, whitening=0.02, smooth=True, freedom=Freedom()),
)


@dataclass(frozen=True)
class Member:
    """One network of the blend."""

    view: View
    nodes: Nodes
    patches: Patches | None = None

    def __call__(self, features: FloatArray) -> FloatArray:
        points = self.view(features)
        return self.nodes(points) + (self.patches(points) if self.patches else 0)


@dataclass(frozen=True)
class Blend:
    """A weighted mean of networks; with none, the constant ``mean``."""

    members: list[Member]
    weights: FloatArray
    mean: FloatArray

    @property
    def n_nodes(self) -> int:
        local = [len(rows) for m in self.members if m.patches for rows in m.patches.members]
        return sum(len(m.nodes.centers) for m in self.members) + sum(local)

    def __call__(self, features: FloatArray, workers: Workers) -> FloatArray:
        outputs = np.tile(self.mean, (len(features), 1))
        step = min(-(-len(features) // workers.count), 2**23 // max(features.shape[1], 64))
        blocks = list(row_blocks(len(features), 1, max(step, 256)))

        def add(rows: slice) -> None:
            for weight, member in zip(self.weights, self.members, strict=True):
                outputs[rows] += weight * member(features[rows])

        list(workers.map(add, blocks, "predictions"))
        return outputs


@dataclass(frozen=True)
class Problem:
    """Encoded rows, and what the networks need to know about their features and targets."""

    sample: Sample
    groups: IntArray
    n_measured: int
    classify: bool

    @property
    def rank(self) -> int:
        """The number of independent outputs: those of classes sum to one."""
        return max(self.sample.targets.shape[1] - self.classify, 1)


def learn_view(problem: Problem, recipe: Recipe, seed: int) -> tuple[View, float]:
    """Return the coordinates in which a network measures distance, and its penalty."""
    rng, (n, d) = np.random.default_rng(seed), problem.sample.X.shape
    rows = rng.permutation(n)[: min(STUDY_ROWS, max(EXACT_ROWS, 2**22 // d))]
    # The extremes too, so that a feature that varies in a few rows alone is not lost.
    extremes = problem.sample.X.argmin(axis=0), problem.sample.X.argmax(axis=0)
    study = problem.sample[np.unique(np.concatenate([rows, *extremes]))]
    if recipe.ramps:
        # Fewer ramps keep the coordinates of a wide or very long table affordable.
        n_ramps = int(np.clip(min(600, 8e7 / n) // max(problem.n_measured, 1), 2, O['ramps']))
        view = ramp_view(study.X, problem.n_measured, n_ramps)
    else:
        view = value_view(study.X, problem.n_measured)
    narrow, freedom = len(view.source) <= MAX_MIXED, recipe.freedom
    if recipe.whitening and narrow:
        labels = study.targets.argmax(axis=1) if problem.classify else None
        view = whitened(view, study.X, labels, recipe.whitening)
    view = view.normalized(study.X)
    points = single_precision(Sample(view(study.X), study.targets, study.weights))
    sizes = [O['batch']] * (O['steps']-O['last']) + [O['lb']]*O['last'] if n <= EXACT_ROWS else [O['lbatch']] * O['lsteps']
    batches = [points[rng.permutation(len(points.X))[:size]] for size in sizes]
    groups = np.unique(problem.groups[view.source], return_inverse=True)[1]
    freedom = freedom if narrow else Freedom(freedom.column, freedom.coordinate)
    *metric, penalty = learn_metric(batches, n, groups, freedom, recipe.smooth, problem.rank)
    return view.then(*metric), penalty


def blend_weights(held_out: FloatArray, sample: Sample) -> FloatArray:
    """Return weights that sum to one and lower the held-out error, pulled towards equal.

    Each metric has seen the targets, so small differences in that error mean little.
    """
    errors = (held_out - sample.targets) * np.sqrt(sample.weights)[:, None]
    errors = errors.reshape(len(errors), -1)
    products = errors @ errors.T + 1e-30
    factor = cholesky(products / products.diagonal().min(), O['shr'] / len(sample.X))
    weights = nnls(factor.T, factor.T @ cholesky_solve(factor, np.ones(len(errors))))[0]
    return weights / weights.sum()


def fit_large(
    problem: Problem, view: View, penalty: float, smooth: bool, held: IntArray, workers: Workers
) -> tuple[Member, FloatArray]:
    """Fit a global network and, if they help, local ones; return them and held-out outputs."""
    rows = problem.sample
    sample = Sample(view(rows.X, np.float32), rows.targets, rows.weights)
    nodes = fit_global(sample, held, penalty, smooth, workers)
    blocks = list(row_blocks(len(rows.X), 1, 4000))
    trend = np.vstack(list(workers.map(lambda b: nodes(sample.X[b].astype(float)), blocks, "residuals")))
    residuals = Sample(sample.X, rows.targets - trend, rows.weights)
    patches, local = fit_patches(residuals, held, smooth, problem.rank, workers)
    if O.get('v'): print('   ', squared_error(residuals[held], 0)/len(held), squared_error(residuals[held], local)/len(held), penalty, patches.scale)
    if squared_error(residuals[held], local) > 0.99 * squared_error(residuals[held], 0):
        return Member(view, nodes), trend[held]
    return Member(view, nodes, patches), trend[held] + local


def fit_blend(problem: Problem, workers: Workers) -> tuple[Blend, Sample]:
    """Return the blend, and some rows with its held-out outputs in place of their features."""
    sample, rng = problem.sample, np.random.default_rng(0)
    n, mean = len(sample.X), np.average(sample.targets, axis=0, weights=sample.weights)
    if not np.ptp(sample.X, axis=0).any() or not np.ptp(sample.targets, axis=0).any():
        return Blend([], np.empty(0), mean), Sample(np.tile(mean, (n, 1)), sample.targets, sample.weights)
    check = sample if n <= EXACT_ROWS else sample[rng.permutation(n)[: EXACT_ROWS // 2]]

    def pilot(k: int) -> tuple[Member, FloatArray, float]:
        view, penalty = learn_view(problem, RECIPES[k], seed=k)
        noise = penalty / check.weights
        nodes, held_out = solve_exact(view(check.X), check.targets, noise, RECIPES[k].smooth)
        return Member(view, nodes), held_out, penalty

    tasks = range(len(RECIPES))
    members, outputs, penalties = zip(*workers.map(pilot, tasks, "metrics"), strict=True)
    weights = blend_weights(np.array(outputs), check)
    if O.get('v'): print(weights)
    if n > EXACT_ROWS:
        held = np.sort(rng.permutation(n)[: min(n // 10, HELD_OUT_ROWS)])
        fits = [
            fit_large(problem, member.view, penalty, member.nodes.smooth, held, workers)
            for member, penalty, weight in zip(members, penalties, weights, strict=True)
            if weight >= O['keep']
        ]
        (members, outputs), check = zip(*fits, strict=True), sample[held]
        weights = blend_weights(np.array(outputs), check)
        if O.get('v'): print(weights)
    O['dbg'] = members, outputs, check
    used = np.flatnonzero(weights)
    blend = Blend([members[k] for k in used], weights[used], np.zeros_like(mean))
    return blend, Sample(np.tensordot(weights, outputs, 1), check.targets, check.weights)
