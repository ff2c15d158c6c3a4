"""Typed text as values: a notebook's parameters, in whichever form they are delivered.

``papermill -p`` gives a list as the text ``iris,wine`` and a list of one as a bare value, and its
YAML reads ``1e-3`` as text.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import yaml

from rbflab.core.errors import InputError

WORDS = {"true": True, "false": False, "null": None, "none": None}
# Tried in this order, so that text comes last.
KINDS: dict[type, str] = {
    bool: "true or false",
    type(None): "null",
    int: "a whole number",
    float: "a number",
    str: "text",
}


def parse(text: str, kinds: Iterable[type]) -> Any:
    """Return the text's value as the first of ``kinds`` that it spells, or raise ValueError."""
    for kind in kinds:
        with suppress(ValueError):
            value = kind(text) if kind in (int, float, str) else WORDS.get(text.lower(), text)
            if type(value) is kind:
                return value
    raise ValueError(text)


def as_value(value: Any) -> Any:
    """Return the number, truth value or None that a text spells, or else the value as it is."""
    return parse(value, KINDS) if isinstance(value, str) else value


def as_names(value: Any) -> list[Any]:
    """Return a list whose items stay as they were typed."""
    value = unbracketed(value)
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def as_list(value: Any) -> list[Any]:
    """Return a list of numbers or words."""
    return [as_value(item) for item in as_names(value)]


def as_factors(value: Any) -> dict[str, list[Any]]:
    """Return a mapping from each factor's name to the list of its levels."""
    if not isinstance(factors := unbracketed(value), Mapping) or not factors:
        raise InputError(
            f"factors is {value!r}. Map each name to its levels, as in "
            "'{sigma: [1, 2, 4], normalization: [raw, zscore]}'."
        )
    return {name: as_list(levels) for name, levels in factors.items()}


def unbracketed(value: Any) -> Any:
    """Read a text in brackets as a list or a mapping, whose items stay text."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{"))):
        return value
    try:
        return yaml.load(value, yaml.BaseLoader)
    except yaml.YAMLError:
        raise InputError(f"Cannot read {value!r}. Match its brackets and quotes.") from None
