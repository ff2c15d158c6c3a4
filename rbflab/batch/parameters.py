"""Turning what a user typed into values of the types that a notebook's defaults have.

Values arrive as text, or as lists and mappings of text. YAML is left no guess to make, since it
reads ``1e-3`` as a string, ``no`` as False and ``010`` as 8.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from rbflab.batch.notebook import Notebook
from rbflab.core.errors import InputError, suggest
from rbflab.study.parameters import KINDS, as_names, parse, unbracketed


def check_names(names: Iterable[str], notebooks: list[Notebook]) -> None:
    """Refuse a parameter that none of the notebooks has, about which papermill only warns."""
    known = sorted({name for book in notebooks for name in book.defaults} - {"output_dir"})
    for name in names:
        if name == "output_dir":
            raise InputError("Parameter 'output_dir' is set by rbflab. Use --out instead.")
        if name not in known:
            where = notebooks[0].name if len(notebooks) == 1 else "these notebooks"
            cure = suggest(name, known) if known else "Assign it in a cell tagged 'parameters'."
            raise InputError(f"Unknown parameter {name!r} for {where}. {cure}")


def convert(typed: dict[str, Any], notebook: Notebook) -> dict[str, Any]:
    """Return the values of those parameters that the notebook has."""
    values = {}
    for name in [name for name in typed if name in notebook.defaults]:
        default = notebook.defaults[name]
        try:
            values[name] = _like(typed[name], [default])
        except ValueError as wanted:
            raise InputError(
                f"Parameter {name!r} of {notebook.name} cannot be {typed[name]!r}: "
                f"it needs {wanted}. The default is {default!r}."
            ) from None
    return values


def _like(value: Any, examples: list[Any]) -> Any:
    """Convert ``value`` to the type of one of the examples, or raise ValueError(what is needed)."""
    examples = examples if any(example is not None for example in examples) else []
    lists = [example for example in examples if isinstance(example, list | tuple | set)]
    mappings = [example for example in examples if isinstance(example, dict)]
    kinds = [kind for kind in KINDS if kind in map(type, examples)]
    if isinstance(value, str) and str not in kinds:
        try:
            value = unbracketed(value)
        except InputError:
            raise ValueError("matching brackets and quotes") from None
    if isinstance(value, str) and lists and not kinds:
        value = as_names(value)

    if isinstance(value, list) and (lists or not examples):
        if lists and all(lists) and not value:
            raise ValueError("at least one item")
        return [_like(item, [x for example in lists for x in example]) for item in value]
    if isinstance(value, dict) and (mappings or not examples):
        keys = [key for example in mappings for key in example]
        value = {_like(key, keys or [""]): item for key, item in value.items()}
        return {key: _like(item, _examples(key, mappings)) for key, item in value.items()}
    if isinstance(value, str):
        if not examples:
            return _guess(value)
        with suppress(ValueError):
            return parse(value, kinds)
    raise ValueError(" or ".join(map(KINDS.__getitem__, kinds)) or ("a list" if lists else "a map"))


def _examples(key: Any, mappings: list[dict[Any, Any]]) -> list[Any]:
    """Return what a key's value should be like. A new key's levels may be of any type."""
    if own := [mapping[key] for mapping in mappings if key in mapping]:
        return own
    others = [item for mapping in mappings for item in mapping.values()]
    if others and all(isinstance(item, list | tuple | set) for item in others):
        return [[None]]
    return others if len(set(map(type, others))) == 1 else []


def _guess(text: str) -> Any:
    """With no default to go by, JSON's strict rules decide: ``007`` and ``no`` stay text."""
    with suppress(ValueError):
        return json.loads(re.sub(r"^(-?)\.(?=\d)", r"\g<1>0.", text))  # .5 is a number too.
    return parse(text, [bool, type(None), str])
