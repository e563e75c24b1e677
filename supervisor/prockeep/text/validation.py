"""Checking JSON values against a schema. Only a worker process imports this, since it patches jsonschema."""

import json
import sys
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple

import re2
import referencing
import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema_specifications import REGISTRY
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from prockeep.text.printable import shortened

_NAMES_ITS_DRAFT = {"type": ["object", "boolean"], "properties": {"$schema": {"type": "string"}}}
_MAX_ERRORS = 50
_BACKTRACKING_LIMIT_S = 2.0
_RECURSION_LIMIT = 2500  # jsonschema takes several frames for each level of a value


class SchemaVerdict(NamedTuple):
    chosen: int = 0  # the first candidate that fits, else the first
    errors: tuple[str, ...] = ()
    problem: str | None = None  # why the schema could not be applied


@lru_cache(maxsize=1024)
def _searcher(pattern: str) -> Callable[[str], object]:
    options = re2.Options()
    options.log_errors = False
    try:
        linear = re2.compile(pattern.encode(), options)
    except re2.error:
        backtracking = regex.compile(pattern)
        return lambda text: backtracking.search(text, timeout=_BACKTRACKING_LIMIT_S)
    return lambda text: linear.search(text.encode(errors="replace"))


def _hashable(value: Any) -> Any:
    """Make a key that is equal where JSON Schema calls values equal: 1 is 1.0, and is not true."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(each)) for key, each in value.items())
    return ("array", *map(_hashable, value)) if isinstance(value, list) else (isinstance(value, bool), value)


_LINEAR_RE = SimpleNamespace(search=lambda pattern, text: _searcher(pattern)(text))

# Private names of jsonschema that we replace. `validators.extend` cannot do this: `additionalProperties` and
# `unevaluatedProperties` call `re.search` through helpers, and a subschema with a `$schema` gets the stock class.
# Unpatched, one pattern can backtrack for hours, and `uniqueItems` compares each object with every other.
# tests/text/test_validation.py fails if one of these names goes, or is no longer used.
PATCHES: dict[tuple[str, str], object] = {
    ("jsonschema._keywords", "re"): _LINEAR_RE,
    ("jsonschema._legacy_keywords", "re"): _LINEAR_RE,
    ("jsonschema._utils", "re"): _LINEAR_RE,
    ("jsonschema._keywords", "uniq"): lambda items: len(set(map(_hashable, items))) == len(items),
}


def _check_parts(resource: "referencing.Resource[Any]", resolver: Any) -> None:
    """Look up each reference and compile each pattern, so that a bad one is refused before the job runs."""
    contents, resolver = resource.contents, resolver.in_subresource(resource)
    if isinstance(contents, dict):
        if isinstance(contents.get("$ref"), str):
            resolver.lookup(contents["$ref"])
        for pattern in [contents.get("pattern", ""), *contents.get("patternProperties", ())]:
            _searcher(pattern)
    for part in resource.subresources():
        _check_parts(part, resolver)


def _describe(error: SchemaError | ValidationError) -> str:
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.absolute_path)
    return f"root{shortened(place, 200)}: {shortened(error.message, 300, around=len(error.message))}"


def _verdict(schema: Any, candidates: list[str]) -> SchemaVerdict:
    Draft202012Validator(_NAMES_ITS_DRAFT).validate(schema)
    kind: Any = validators.validator_for(schema, default=Draft202012Validator)
    kind.check_schema(schema, format_checker=None)
    validator = kind(schema, registry=referencing.Registry())  # an empty registry fetches nothing
    if not candidates:
        root = specification_with(kind.ID_OF(kind.META_SCHEMA) or "", DRAFT202012).create_resource(schema)
        _check_parts(root, REGISTRY.resolver_with_root(root))
        list(validator.iter_errors(None))  # meets a loop of references
        return SchemaVerdict()
    for source in dict.fromkeys(candidates):
        if validator.is_valid(json.loads(source)):
            return SchemaVerdict(candidates.index(source))
    return SchemaVerdict(
        errors=tuple(map(_describe, islice(validator.iter_errors(json.loads(candidates[0])), _MAX_ERRORS)))
    )


def validate(schema: Any, candidates: list[str]) -> SchemaVerdict:
    """Find the first JSON text that fits a schema. With no candidates, check the schema alone."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    for (module, name), replacement in PATCHES.items():
        setattr(import_module(module), name, replacement)
    try:
        return _verdict(schema, candidates)
    except (SchemaError, ValidationError) as error:
        return SchemaVerdict(problem=_describe(error))
    except Unresolvable as error:
        return SchemaVerdict(
            problem=f"the $ref {shortened(error.ref, 200)} is not in the schema, and nothing is fetched"
        )
    except RecursionError:
        return SchemaVerdict(problem="its $refs form a loop")
    except TimeoutError:
        return SchemaVerdict(problem="a pattern takes too long")
    except regex.error as error:
        return SchemaVerdict(problem=f"a pattern is no valid regex: {error}")
    except Exception as error:  # jsonschema trips over some schemas that its own check lets through
        return SchemaVerdict(problem=f"{type(error).__name__}: {shortened(str(error), 300)}")
