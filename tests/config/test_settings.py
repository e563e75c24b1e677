import pytest

from prockeep.config.settings import load_settings
from prockeep.fleet.settings import FLEET_TABLE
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
        load_settings(str(path), [FLEET_TABLE])


def test_a_queue_or_a_variable_may_have_a_settings_name(tmp_path):
    (path := tmp_path / "config.toml").write_text('[queues]\nindex = 2\n[env]\nmask = "022"\nhost = "a"')
    settings = load_settings(str(path), [FLEET_TABLE])
    assert (settings.queues, settings.environment["mask"], settings.mask) == ({"index": 2}, "022", True)


@pytest.mark.parametrize(
    ("key", "value", "fix"),
    [
        *(
            (key, value, fix)
            for key, fix in (
                ("retention.max_age", '"30d"'),
                ("fleet.max_age", '"30d"'),
                ("retention.max_total_size", '"2GiB"'),
                ("retention.max_job_size", '"2GiB"'),
            )
            for value in ("3", '"3"', '" 3 "', "2.5", '"3."', "2592000", "true", '""', '"1 2d"', '"6mo"', '"0d"')
        ),
        *((f"{table}.max_age", value, "180d") for table in ("retention", "fleet") for value in ('"6M"', '"9999 M"')),
    ],
)
def test_a_limit_that_deletes_needs_a_clear_unit(tmp_path, key, value, fix):
    (path := tmp_path / "config.toml").write_text(f"{key} = {value}")
    with refused("bad_config", key, fix):
        load_settings(str(path), [FLEET_TABLE])


def test_a_small_m_is_minutes(tmp_path):
    (path := tmp_path / "config.toml").write_text('[retention]\nmax_age = "90m"\nmax_job_size = "6M"')
    assert load_settings(str(path), [FLEET_TABLE]).retention.given() == {"max_age": 5400, "max_job_size": 6_000_000}
