"""What a file may hold of the automatic networks."""

import numpy as np

from rbflab.auto.additive import Curves, Knots, Terms
from rbflab.auto.blend import Blend
from rbflab.auto.encoding import Encoding
from rbflab.auto.estimators import AutoRBFClassifier, AutoRBFRegressor
from rbflab.auto.exact import Nodes, Prior
from rbflab.auto.intervals import Intervals
from rbflab.auto.members import Member
from rbflab.auto.odds import Odds
from rbflab.auto.patches import Patches
from rbflab.auto.rows import Rows
from rbflab.auto.target import Scale
from rbflab.auto.uncertainty import Posterior
from rbflab.auto.views import View
from rbflab.auto.words import Words
from rbflab.saving.records import Migration, Record, Stored
from rbflab.saving.tables import SCHEMA

NETWORK = f"{SCHEMA} words_ encoding_ probe_ blend_ n_nodes_"
ENCODING = "numbers cycles level_means center spread bend flagged flags levels precision"

TYPES = {
    "AutoRBFClassifier": Stored(AutoRBFClassifier, f"{NETWORK} classes_ odds_"),
    "AutoRBFRegressor": Stored(AutoRBFRegressor, f"{NETWORK} target_shape_ scale_ intervals_"),
    "Words": Stored(Words, "vocabulary rarity coef"),
    "Encoding": Stored(Encoding, ENCODING),
    "Blend": Stored(Blend, "members weights constant curves"),
    "Curves": Stored(Curves, "knots values"),
    "Knots": Stored(Knots, "source edges positions rest"),
    "Member": Stored(Member, "view network"),
    "View": Stored(View, "source low high scale matrix"),
    "Nodes": Stored(Nodes, "centers coef bias shape"),
    "Patches": Stored(Patches, "anchors points edges members coef bias shape"),
    "Odds": Stored(Odds, "code floor sharpness bias curves"),
    "Scale": Stored(Scale, "offset spread log smear ceiling ends"),
    "Intervals": Stored(Intervals, "posterior amplitude size limits bands quantiles"),
    "Posterior": Stored(Posterior, "view terms prior support usual shrink"),
    "Terms": Stored(Terms, "knots shapes block family variances"),
    "Prior": Stored(Prior, "shape noise additive group"),
    "Rows": Stored(Rows, "X targets weights folds groups"),
}


def _classifier_from_1(record: Record) -> None:
    """Format 1 had an output per class, and log odds linear in them: a floor above every share."""
    state = record.state
    odds = {"sharpness": state.pop("sharpness_"), "bias": state.pop("bias_"), "curves": None}
    odds |= {"code": np.eye(len(state["classes_"])), "floor": 1e9}
    state |= {"words_": {}, "odds_": Record("Odds", odds)}


def _regressor_from_1(record: Record) -> None:
    state = record.state
    scale = Record("Scale", {"offset": state.pop("offset_"), "spread": state.pop("spread_")})
    state |= {"words_": {}, "scale_": scale, "intervals_": None}


def _encoding_from_1(record: Record) -> None:
    record.state |= {"bend": 3.0, "levels": [], "precision": "float32"}


def _network_from_1(record: Record) -> None:
    record.state["shape"] = float(record.state.pop("smooth"))


MIGRATIONS: dict[tuple[int, str], Migration] = {
    (1, "AutoRBFClassifier"): _classifier_from_1,
    (1, "AutoRBFRegressor"): _regressor_from_1,
    (1, "Encoding"): _encoding_from_1,
    (1, "Nodes"): _network_from_1,
    (1, "Patches"): _network_from_1,
}
