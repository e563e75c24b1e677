"""These fail if jsonschema drops, or stops using, a private name that prockeep replaces."""

import json
from importlib import import_module
from types import SimpleNamespace

import pytest

from prockeep.text import validation

DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
UNEVALUATED = {"patternProperties": {"^a": True}, "unevaluatedProperties": False}
# For each patch, a schema and a value that need it.
USES = {
    ("jsonschema._keywords", "re"): ({"pattern": "^a"}, "abc"),
    ("jsonschema._legacy_keywords", "re"): (UNEVALUATED | {"$schema": DRAFT_2019}, {"abc": 1}),
    ("jsonschema._utils", "re"): (UNEVALUATED, {"abc": 1}),
    ("jsonschema._keywords", "uniq"): ({"uniqueItems": True}, ["abc", 1, True]),
}


@pytest.mark.parametrize("patch", validation.PATCHES, ids=".".join)
def test_jsonschema_calls_the_replacement(patch, monkeypatch):
    for module, name in validation.PATCHES:  # fails if the name is gone, and puts the original back afterwards
        monkeypatch.setattr(import_module(module), name, getattr(import_module(module), name))
    replacement, calls = validation.PATCHES[patch], []

    def spy(*arguments):
        calls.append(arguments)
        return getattr(replacement, "search", replacement)(*arguments)

    monkeypatch.setitem(validation.PATCHES, patch, SimpleNamespace(search=spy) if patch[1] == "re" else spy)
    schema, value = USES[patch]
    assert validation.validate(schema, [json.dumps(value)]) == validation.SchemaVerdict()
    assert any("abc" in arguments[-1] for arguments in calls)
