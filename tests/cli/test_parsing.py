import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep.cli import app, parsing
from prockeep.cli.declarations import DB, MODULES, SHARED, load_command
from prockeep.cli.invocation import Invocation

VALUES = st.sampled_from(["web", "5", "", "-", "--", "-5", "--json", "a=b", "stop", "two words"])


def flags(parameters):
    spellings = st.sampled_from([word for each in parameters for word in (*each.spellings, each.negation) if word])
    return st.tuples(spellings) | st.tuples(spellings, VALUES) | st.builds(lambda *a: ["=".join(a)], spellings, VALUES)


@st.composite
def command_lines(draw):
    name = draw(st.sampled_from(list(MODULES)))
    before = draw(st.lists(flags((DB, *SHARED)), max_size=1))
    declared = load_command(name).parameters
    needed = [[draw(st.sampled_from(each.choices or ["web"]))] for each in declared if each.required]
    others = draw(st.lists(flags((*SHARED, *declared)) | st.tuples(VALUES), max_size=4))
    after = draw(st.permutations(needed + others))
    return [word for words in (*before, [name], *after) for word in words]


@pytest.mark.exhaustive
def test_what_is_read_without_click_is_read_as_click_does():
    compared = set()

    @settings(max_examples=1500)
    @given(command_lines())
    def check(words):
        ours, theirs = Invocation(), Invocation()
        try:
            command = parsing.parse(words, ours)
        except parsing.Unusual:
            return
        assert (command, vars(ours)) == (app.parse(words, theirs), vars(theirs))
        compared.add(ours.command)

    check()
    assert set(MODULES) - compared == {"export"}  # click checks its path


@pytest.mark.parametrize(
    "words",
    ["run -- true", "--brief run --timeout=5 -c true", "status done", "logs done -n 5", "ps -a --json", "why done"],
)
def test_an_everyday_command_loads_nothing_heavy(cli, client, words):
    client.run("echo hi", name="done")
    report = cli(*words.split(), env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).err
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "prockeep.client.session" in loaded
    assert loaded.isdisjoint(
        {"click", "sqlalchemy", "asyncio", "rich", *([] if "psutil" in loaded else ["dataclasses"])}
    )


def test_a_rarer_spelling_goes_through_click_to_the_same_result(cli, client):
    job = client.run("seq 3").job.id
    assert cli("logs", job, "-n2").out == cli("logs", job, "-n", "2").out == "2\n3\n"
