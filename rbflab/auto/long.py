"""The networks of a long table. Each kind is tried small, and grows only while the error falls."""

from collections.abc import Callable
from functools import partial

from rbflab.auto.choice import blend_loss, choose
from rbflab.auto.exact import Prior
from rbflab.auto.linear import CrossFit
from rbflab.auto.local import Remainder, neighbors_agree
from rbflab.auto.members import Fit
from rbflab.auto.problem import BATCH_ROWS, RECIPES, Problem, Recipe
from rbflab.auto.spanning import fit_global
from rbflab.auto.views import View
from rbflab.core.threads import Workers

# The sizes of a global network, and the share of the error that one must remove to earn the next.
FEW_NODES, MORE_NODES, MOST_NODES = 64, 256, 640
MORE_GAIN, MOST_GAIN = 0.002, 0.005
# The columns act together if few nodes remove this share of the error, or if the errors of
# neighbouring rows have this correlation. The metrics then take further steps, on larger batches.
RICH_GAIN, LEAST_AGREEMENT, FURTHER_STEPS = 0.02, 0.06, 20
# A table longer than the first picks its one local network on the second number of rows.
BOTH_ROWS, PILOT_ROWS = 30_000, 10_000
# Local networks make a model large and slow, so they must remove this share of the error.
LOCAL_GAIN = 0.005

Views = Callable[[Recipe], tuple[View, Prior]]


def fit_long(problem: Problem, base: CrossFit, learn_view: Views, workers: Workers) -> list[Fit]:
    """Return the additive part, and the global and local networks that lower the error.

    The first two recipes give a global network. Each recipe may give local ones.
    """
    check, recipes = problem.check, RECIPES[:2]
    views = dict(zip(recipes, workers.map(learn_view, recipes, "metrics"), strict=True))
    additive = Fit(None, base.coef[-1], base.held_out(check, workers))
    spanning: dict[Recipe, Fit] = {}
    local: list[Fit] = []

    def span(n_nodes: int, recipe: Recipe) -> Fit:
        view, prior = views[recipe]
        return fit_global(problem, base, view, prior, n_nodes, workers)

    def fits() -> list[Fit]:
        return [additive, *spanning.values(), *local]

    def grow(n_nodes: int, every: bool = False) -> None:
        """Fit the global networks with this many nodes: by default those in the blend."""
        kept = choose(fits(), check)[0]
        chosen = [r for r in recipes if every or any(fit is spanning[r] for fit in kept)]
        found = workers.map(partial(span, n_nodes), chosen, "global networks")
        spanning.update(zip(chosen, found, strict=True))

    grow(FEW_NODES, every=True)
    plain, few = check.loss(additive.held_out), blend_loss(fits(), check)
    rival = choose(fits(), check)[2]
    # Either sign shows that the columns act together, which is then worth every effort.
    rich = few < (1 - RICH_GAIN) * plain or any(
        neighbors_agree(view, check, rival) > LEAST_AGREEMENT for view, _ in views.values()
    )
    if rich:
        further = partial(problem.search, size=BATCH_ROWS, n_steps=FURTHER_STEPS)
        found = list(workers.map(lambda r: further(views[r][0], r), recipes, "metrics"))
        views.update(zip(recipes, found, strict=True))
    if rich or few < (1 - MORE_GAIN) * plain:
        grow(MORE_NODES, every=rich)
    more = blend_loss(fits(), check)
    # A very long table is denser than its checked rows, and may have detail that they hide.
    if rich or len(problem.rows) > len(check):
        local += fit_local(problem, fits(), lambda r: views.get(r) or learn_view(r), workers)
    if more < (1 - MOST_GAIN) * few:
        grow(MOST_NODES)
    return fits()


def fit_local(problem: Problem, fits: list[Fit], views: Views, workers: Workers) -> list[Fit]:
    """Return the local networks, one a recipe at most, that lower the error of the ``fits``."""
    check = problem.check
    local: list[Fit] = []
    remainder, rival = Remainder.of(problem, fits[0]), choose(fits, check)[2]
    # The last recipe has yet to learn its view, so it starts first.
    plans = workers.map(lambda r: remainder.plan(r, views(r)[0], rival), RECIPES[::-1], "metrics")
    chosen = [(view, prior) for gain, view, prior in list(plans)[::-1] if gain > LOCAL_GAIN / 2]
    if len(problem.rows) > BOTH_ROWS and len(chosen) > 1:
        chosen = [min(chosen, key=lambda v: remainder.pilot_loss(v[0], v[1], PILOT_ROWS, workers))]
    for view, prior in chosen:
        more = [*local, remainder.fit(view, prior, workers)]
        before, after = (blend_loss([*fits, *f], check) for f in (local, more))
        local = more if after < (1 - LOCAL_GAIN) * before else local
    return local
