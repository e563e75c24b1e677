import os

import click
import pytest

from prockeep.cli.app import GROUPS, MODULES, app, load_command

WIDTH_AT_80_COLUMNS = 78  # click leaves two free


def test_every_command_is_in_exactly_one_group():
    assert sorted(name for names in GROUPS.values() for name in names) == sorted(MODULES)


def test_at_80_columns_each_summary_is_a_whole_sentence_on_one_line(cli):
    text = cli("--help", env={**os.environ, "COLUMNS": "80"}).out
    for title, names in GROUPS.items():
        section = text.partition(f"\n{title}:\n")[2].partition("\n\n")[0]
        first_paragraphs = [load_command(name).function.__doc__.partition("\n\n")[0] for name in names]
        assert [line.split(maxsplit=1) for line in section.splitlines()] == [
            [name, summary] for name, summary in zip(names, first_paragraphs, strict=True)
        ]
        assert all(summary.endswith(".") for summary in first_paragraphs)


def test_a_narrow_terminal_and_a_completion_cut_no_summary(cli):
    summary = load_command("wait").function.__doc__.partition("\n")[0]
    assert summary in " ".join(cli("--help", env={**os.environ, "COLUMNS": "52"}).out.split())
    asking = {"_PROCKEEP_COMPLETE": "zsh_complete", "COMP_WORDS": "prockeep wai", "COMP_CWORD": "1"}
    assert summary in cli(env=os.environ | asking).out


@pytest.mark.parametrize("name", MODULES)
def test_a_commands_help_fits_80_columns_and_has_an_example(name):
    root = click.Context(app, info_name="prockeep", terminal_width=WIDTH_AT_80_COLUMNS)
    command = app.get_command(root, name)
    text = command.get_help(click.Context(command, root, name))
    assert max(map(len, text.splitlines())) <= 80
    assert f"prockeep {name}" in text.partition("Example:")[2]


def test_the_help_of_setup_names_every_client():
    setup = load_command("setup")
    assert [client for client in setup.params[0].type.choices if client not in setup.function.__doc__] == []
