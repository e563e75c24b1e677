import pytest

from prockeep.config.settings import load_settings
from tests.support.commands import refused


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("mask = true", ["put it under [secrets]"]),
        *(
            (f"[{table}]\nmask = true", [f"{table}.mask", "put it under [secrets]"])
            for table in ("fleet", "retention", "supervisor", "queues", "env")
        ),
        ('[secrets]\nopensearch = "http://127.0.0.1:9200"', ["secrets.opensearch", "put it under [fleet]"]),
        ('[supervisor]\nmax_age = "7d"', ["put it under [retention] or [fleet]"]),
        ("[secrets]\nmsk = true", ["did you mean mask?"]),
        ("queues = 1", ["is not a table"]),
    ],
)
def test_a_setting_in_the_wrong_place_is_told_its_table(tmp_path, text, words):
    (path := tmp_path / "config.toml").write_text(text)
    with refused("bad_config", *words):
        load_settings(str(path))


def test_a_queue_or_a_variable_may_have_a_settings_name(tmp_path):
    (path := tmp_path / "config.toml").write_text('[queues]\nindex = 2\n[env]\nmask = "022"\nhost = "a"')
    settings = load_settings(str(path))
    assert (settings.queues, settings.environment["mask"], settings.mask) == ({"index": 2}, "022", False)
