"""To a program that was written against real dataclasses, a result is one."""

import copy
import dataclasses
import inspect
import pickle
import typing

import pydantic
import pytest

from prockeep import Client, Count, Match, SearchResult

MATCH = Match("j1", 2, "now", "stdout", "text", [], after=["next"])


def test_the_functions_of_dataclasses_take_it():
    result = SearchResult([MATCH], False, None, 0)
    assert dataclasses.asdict(result)["matches"][0]["after"] == ["next"]
    assert dataclasses.astuple(dataclasses.replace(MATCH, line=3))[:2] == ("j1", 3)
    assert [(each.name, each.kw_only) for each in dataclasses.fields(Count)][3:5] == [
        ("caveat", True),
        ("count", False),
    ]
    assert list(inspect.signature(Count).parameters) == [
        "count",
        "dropped_bytes",
        "notices",
        "stale",
        "stale_cause",
        "caveat",
    ]
    assert (
        pickle.loads(pickle.dumps(result)) == copy.deepcopy(result) == result != dataclasses.replace(result, more=True)
    )
    assert repr(Count(1)) == "Count(notices=[], stale=False, stale_cause=None, caveat=None, count=1, dropped_bytes=0)"
    assert Count(1).notices is not Count(1).notices
    assert len({dataclasses.replace(MATCH, before=(), after=()) for _ in range(2)}) == 1
    match MATCH:
        case Match(job, line):
            assert (job, line) == ("j1", 2)


def test_it_is_frozen_and_its_arguments_are_checked():
    for change in (lambda: setattr(MATCH, "line", 1), lambda: delattr(MATCH, "line")):
        with pytest.raises(dataclasses.FrozenInstanceError):
            change()
    for arguments, keywords in [((), {}), ((1, 2, 3), {}), ((1,), {"count": 1}), ((1,), {"colour": 1})]:
        with pytest.raises(TypeError):
            Count(*arguments, **keywords)


def test_a_dataclass_can_extend_it_and_pydantic_can_hold_it():
    @dataclasses.dataclass(frozen=True)
    class Rated(Match):
        stars: list[int] = dataclasses.field(default_factory=list)

    assert dataclasses.asdict(Rated(**vars(MATCH))) == dataclasses.asdict(MATCH) | {"stars": []}
    adapter = pydantic.TypeAdapter(SearchResult)
    result = SearchResult([MATCH], False, None, 0)
    assert adapter.validate_json(adapter.dump_json(result)) == result


def test_the_hints_of_every_method_can_be_resolved():
    hints = {name: typing.get_type_hints(each) for name, each in vars(Client).items() if inspect.isfunction(each)}
    assert "timeout" in typing.get_args(hints["run"]["options"])[0].__annotations__
