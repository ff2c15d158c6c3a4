"""Checking an estimator's parameters, and calling those that are functions."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from rbflab.core.errors import InputError


@dataclass(frozen=True)
class Kind:
    """A set of values, and how a message names it."""

    name: str
    holds: Callable[[Any], bool]


def _number(kind: type, test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kind) and test(value)


POSITIVE = Kind("a positive number", _number(Real, lambda v: 0 < v < math.inf))
NOT_NEGATIVE = Kind("a number from 0 up", _number(Real, lambda v: 0 <= v < math.inf))
COUNT = Kind("a whole number from 1 up", _number(Integral, lambda v: v >= 1))
WHOLE = Kind("a whole number", lambda v: isinstance(v, Integral))
FLAG = Kind("True or False", lambda v: isinstance(v, bool | np.bool_))
MAPPING = Kind("a dict", lambda v: isinstance(v, Mapping))
ARRAY = Kind("an array", lambda v: hasattr(v, "__len__") and not isinstance(v, str | Mapping))
FUNCTION = Kind("a function", callable)
SEED = Kind(
    "a RandomState, a whole number below 2**32",
    lambda v: isinstance(v, np.random.RandomState) or (WHOLE.holds(v) and 0 <= v < 2**32),
)


def check_parameters(model: Any, allowed: Mapping[str, Sequence[Kind | str | None]]) -> None:
    """Refuse a parameter that is none of its kinds, words or ``None``."""
    for name, options in allowed.items():
        value = getattr(model, name)
        is_word = value is None or isinstance(value, str)
        if not any(
            o.holds(value) if isinstance(o, Kind) else is_word and o == value for o in options
        ):
            choices = " or ".join(o.name if isinstance(o, Kind) else repr(o) for o in options)
            raise InputError(
                f"{type(model).__name__} cannot have {name}={value!r}. Give {choices}."
            )


def function_name(function: Any) -> str:
    """Return what a user would call a function, a ``partial`` of one or a callable object."""
    function = function.func if isinstance(function, partial) else function
    return getattr(function, "__name__", type(function).__name__)


def named(parameter: str, function: Any) -> str:
    """Return the start of a message about a function."""
    return f"The {parameter} function {function_name(function)!r}"


def apply_rule(parameter: str, rule: Callable, arguments: tuple, offer: Mapping[str, Any]) -> Any:
    """Call ``rule(*arguments)``, and fill its other arguments from ``offer``, by name.

    An argument with a default keeps it. Arrays are copied, so the rule may change them.
    """
    signature = inspect.signature(rule)
    rest = list(signature.parameters.values())[len(arguments) :]
    extras = {p.name: offer[p.name] for p in rest if p.default is p.empty and p.name in offer}
    try:
        call = signature.bind(*arguments, **extras)
    except TypeError as error:
        raise InputError(
            f"{named(parameter, rule)} cannot be called: {error}. "
            "Write f(X, y) for centres and f(X, centers) for widths."
        ) from None
    for name, value in call.arguments.items():
        call.arguments[name] = value.copy(order="K") if isinstance(value, np.ndarray) else value
    return rule(*call.args, **call.kwargs)


def returned_numbers(who: str, value: Any, finite: bool = True) -> np.ndarray:
    """Return what a user's function returned, as an array of floats of our own."""
    try:
        if value is None or np.iscomplexobj(value):
            raise TypeError
        numbers = np.array(value, dtype=float)
    except TypeError, ValueError:
        what = "None" if value is None else f"a {type(value).__name__}"
        raise InputError(f"{who} returned {what}, not an array of real numbers.") from None
    if finite and not np.isfinite(numbers).all():
        raise InputError(f"{who} returned NaN or infinity. Return finite numbers.")
    return numbers
