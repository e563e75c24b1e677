from prockeep.model.cursors import Cursor
from prockeep.terminal.echo.inputs import Typed
from prockeep.terminal.typed_inputs import Sent, TypedInputs


def remembered(texts):
    inputs = TypedInputs()
    for offset, text in enumerate(texts):
        inputs.add(Typed(Cursor(1, offset), offset, text), Sent(Cursor(1, offset)), None)
    after, number, kept = inputs.reaching(Cursor(1)), -1, []
    while typed := after(number):
        kept.append(typed.text)
        number = typed.number
    return kept


def test_the_oldest_inputs_are_forgotten():
    assert remembered(map(str, range(1500))) == list(map(str, range(500, 1500)))


def test_a_huge_input_is_kept_only_until_the_next():
    assert remembered(["a", huge := "x" * 2_000_000]) == ["a", huge]
    assert remembered(["a", huge, "b"]) == ["b"]
