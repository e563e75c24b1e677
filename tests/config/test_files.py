import configparser
import plistlib
import time
import tomllib
import tracemalloc
from functools import partial

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from prockeep import ProckeepError
from prockeep.config.env_files import EnvReader
from prockeep.config.files import read_toml
from prockeep.config.settings import Settings, load_settings
from prockeep.fleet.settings import FLEET_TABLE
from prockeep.services.definitions import load_services
from prockeep.services.procfile import parse_procfile
from tests.support.commands import ROOT, refused, shared_files


def read_env_file(path, known):
    return EnvReader().load([path], known).values


SAVED = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]


@pytest.mark.parametrize(("encoding", "newline"), SAVED)
def test_files_as_people_save_them(tmp_path, encoding, newline):
    def save(name, text):
        (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
        return str(tmp_path / name)

    variables = read_env_file(save(".env", "export PORT=7000 # web\n\nA=\"é ${PORT}\"\nB='${PORT}'\n"), {})
    assert variables == {"PORT": "7000", "A": "é 7000", "B": "${PORT}"}
    services = load_services(save("Procfile", "web: serve é  \n# note\n\nworker:work\n"), {})
    assert [(each.options.command, each.options.env["PORT"]) for each in services.values()] == [
        ("serve é", "7000"),
        ("work", "7100"),
    ]
    assert load_services(save("prockeep.toml", '[services.a]\ncommand = "é"\n'), {})["a"].options.command == "é"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[services.a]\ncommand = oops\n", ["line 2"]),
        ('[services.a]\ncommand =\u00a0"x"\n', ["line 2", "no-break"]),
        ('[services.a]\ncommand = "serve --port\u00a080"\n', ["services.a", "no-break"]),
        ("[services]\na = 3\n", ["services.a", "not a table"]),
        ('[service.a]\ncommand = "x"\n', ["did you mean services?"]),
        ('[services.a]\ncomand = "x"\n', ["services.a.comand", "did you mean command?"]),
        ('[services.a]\ncommand = "x"\nrestart = "allways"\n', ["services.a.restart", "did you mean always?"]),
        ('[services.a]\ncommand = "x"\nready = { prot = 1 }\n', ["services.a.ready.prot", "did you mean port?"]),
        ('[services.a]\ncommand = "x"\nready = { pattern = "(" }\n', ["services.a.ready.pattern"]),
        ('[services.a]\ncommand = "x"\nhealth = {}\n', ["services.a.health", "exactly one"]),
        (
            '[services.redis]\ncommand = "x"\n[services.a]\ncommand = "x"\ndepends_on = ["reddis"]\n',
            ["did you mean redis?"],
        ),
        (
            '[services]\na = { command = "x", depends_on = ["b"] }\nb = { command = "x", depends_on = ["a"] }\n',
            ["a -> b -> a"],
        ),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, words):
    (path := tmp_path / "prockeep.toml").write_text(text)
    with refused("bad_config", str(path), *words):
        load_services(str(path), {})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('schedule = "61 * * * *"', ["schedule", "bad minute", '"0 3 * * *"']),
        ('schedule = "daily"', ["schedule", "number of fields"]),
        ('schedule = "0 0 30 2 *"', ["schedule", "day-of-month"]),
        ('schedule = "@daily"\ntimezone = "Europe/Berln"', ["timezone", "did you mean Europe/Berlin?"]),
        ('schedule = "@daily"\ntimezone = "../x"', ["timezone", "such as"]),
        ('schedule = "@daily"\nevery = "1h"', ["every", "keep one"]),
        ('every = "1h"\nrestart = "always"', ["restart", "keep one"]),
        ('schedule = "@every 5m"', ["schedule", 'every = "5m"']),
        ('cron = "* * * * *"', ["cron", "did you mean schedule?"]),
        ("watch = true", ["watch", "list of globs"]),
        ('on_output = "x"', ["on_output", "pattern"]),
        ("every = 0", ["every", "100ms"]),
        ("catch_up = true", ["catch_up", "add schedule or every"]),
        ('depends_on = ["nightly"]', ["depends_on", "runs on a schedule"]),
        ('watch = ["src/[a.py"]', ["watch", "not closed"]),
        ('watch = ["*.{py,ts"]', ["watch", "not closed"]),
        ('watch = ["src/**.py"]', ["watch", "src/**/*.py"]),
        ('watch = ["[z-a].py"]', ["watch", "such as"]),
        ('watch = ["!tests"]', ["watch", "watch_ignore"]),
        ('watch = "src"\nwatch_ignore = ["a\\\\"]', ["watch_ignore", "such as"]),
        ('stop_signal = "TREM"', ["stop_signal", "such as TERM"]),
        ('stop_signal = "STOP"', ["stop_signal", "cannot end"]),
        ('stop_scope = "parents"', ["stop_scope", "did you mean parents-first?"]),
        ("port = 70000", ["port", '"auto"']),
        ('port = "auto"\nenv = { PORT = 80 }', ["env.PORT", "take it out"]),
        ('env = { DB = "${services.bd.port}" }', ["env.DB", "names no service"]),
        ('env = { DB = "${services.db.prot}" }', ["env.DB", "write ${services.db.port}"]),
        ('on_exit = "${services.nightly.port}"', ["on_exit", 'port = "auto" in [services.nightly]']),
        ('ready = { port = "own" }', ["ready.port", 'port = "auto"']),
        ('ready = { http = "http://localhost:${PORT}" }', ["ready.http", 'port = "auto"']),
        ('ready = { pattern = "up", external = true }', ["ready.external", "give port or http"]),
        ('on_output = { pattern = "(", command = "x" }', ["on_output.pattern"]),
        ('on_output = { pattern = "x" }', ["on_output.command", "missing"]),
    ],
)
def test_a_mistake_in_a_port_stop_watch_schedule_or_hook_is_named_with_its_fix(tmp_path, keys, words):
    others = '[services]\ndb = { command = "x", port = "auto" }\nnightly = { command = "x", every = "1d" }\n'
    (path := tmp_path / "prockeep.toml").write_text(f'{others}[services.a]\ncommand = "x"\n{keys}\n')
    with refused("bad_config", f"{path}, services.a.{words[0]}:", *words[1:]):
        load_services(str(path), {})


@pytest.mark.parametrize(
    "line",
    [
        "export PORT='3400'",
        "export PORT=${PORT-3400}",
        ': "${PORT:=3400}"',
        'ENV["PORT"] ||= "3400"',
        "overmind start -f Procfile.dev -p 3400",
    ],
)
def test_bin_dev_gives_the_port_and_the_env_files(tmp_path, line):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/dev").write_text(f"DB_PORT=1 # PORT=2\n{line}\nforeman start -f Procfile.dev -e .env.a,.env.b\n")
    (path := tmp_path / "Procfile.dev").write_text("web: x\n")
    options = load_services(str(path), {})["web"].options
    assert (options.port, options.env_file) == (3400, [".env.a", ".env.b"])


def test_env_file_at_the_top_is_the_default_of_every_service(tmp_path):
    services = '[services]\na = { command = "x" }\nb = { command = "echo \'\u00a0\'", env_file = "own" }\n'
    (path := tmp_path / "prockeep.toml").write_text(f"env_file = []\n{services}")
    loaded = load_services(str(path), {}).values()
    assert [(each.service.gets_project_env, each.options.env_file) for each in loaded] == [(False, []), (True, ["own"])]


def test_a_service_with_no_port_keeps_its_text_as_in_release_1_0(tmp_path):
    command = ["node", "-e", "`${PORT} $PORT ${services.list.length}`"]
    (path := tmp_path / "prockeep.toml").write_text(f"[services.a]\ncommand = {command!r}\n")
    assert load_services(str(path), {})["a"].options.command == command


@given(st.text(alphabet="ab: #\n\t$é", max_size=30))
def test_any_procfile_parses_or_names_its_line(text):
    try:
        assert all(name and command for name, command in parse_procfile(text, "Procfile").items())
    except ProckeepError as error:
        assert error.message.startswith("Procfile, line ")


LONG_KEYS = {
    "bare": "a." * 20_000 + "a",
    "quoted": '"a.#".' * 10_000 + "'b\\'." * 10_000 + "a",
    "spaced": "a \t. " * 20_000 + "a",
    "empty": '"".' * 20_000 + "a",
}
# Each would hide the next line from a guard that mistook its end.
STRINGS = ['"\\\\"', "'\\'", '"""a""""', "'''a''''", '"""\\""""', '1 # """', "\"'''\""]


@pytest.mark.parametrize("key", LONG_KEYS)
@pytest.mark.parametrize("place", ["{} = 1", "[{}]", "[[{}]]", "y = {{ {} = 1 }}", "y = [{{ b = 1.5, {} = 1 }}]", "{}"])
def test_a_long_dotted_key_is_refused_before_it_is_parsed(tmp_path, monkeypatch, key, place):
    for string in STRINGS:
        tomllib.loads(before := f"x = {string}\n")
        (path := tmp_path / "prockeep.toml").write_text(before + place.format(LONG_KEYS[key]))
        with monkeypatch.context() as patch:
            patch.delattr(tomllib, "loads")
            for load in (partial(load_settings, features=[FLEET_TABLE]), lambda path: load_services(path, {})):
                with refused("bad_config", "line 2", "16 levels"):
                    load(str(path))


@given(st.lists(st.sampled_from(["." * 20, "[" * 20, '"', '"""', "'", "\\", "#", "\n", "a"])).map("".join))
def test_what_strings_and_comments_hold_is_no_nesting(tmp_path_factory, text):
    document = tomlkit.document().add(tomlkit.comment(text.replace("\n", " ")))
    document.update({text or "key": text, "lines": tomlkit.string(text, multiline=True), "numbers": [1.5] * 20})
    if "'''" not in text:
        document["literal"] = tomlkit.string(text, literal=True, multiline=True)
    (path := tmp_path_factory.getbasetemp() / "strings.toml").write_text(document.as_string())
    assert read_toml(str(path)) == tomllib.loads(document.as_string())


SERVICE = '[services.a]\ncommand = "x"\n'
DOUBLED = "A=xx\n" + "A=${A}${A}\n" * 18
BRACES = "{a,b}" * 9
BLOW_UPS = {
    "many tables": ("prockeep.toml", "".join(f"[a{n}.b.c.d.e.f.g]\n" for n in range(20_000)), "too many keys"),
    "deep tables": ("prockeep.toml", f"{SERVICE}env = " + "{a.a.a.a.a.a = " * 200 + "1" + "}" * 200, "16 levels"),
    "open strings": ("prockeep.toml", 'a = "' + '\\"' * 200_000, "not valid TOML"),
    "doubling": (".env", DOUBLED + "A=${A}${A}\n" * 20, "over 1 MiB"),
    "one wide value": (".env", DOUBLED + "B=" + "${A}" * 500, "over 1 MiB"),
    "many copies": (".env", DOUBLED + "".join(f"B{n}=x${{A}}\n" for n in range(500)), "over 16 MiB"),
    "open references": (".env", "A=" + "${" * 200_000 + " " * 200_000 + "x #\n=", "not KEY=VALUE"),
    "a long glob": ("prockeep.toml", f"{SERVICE}watch = {['{a,b}' * 8000]}", "1,000 characters"),
    "idle braces": ("prockeep.toml", f"{SERVICE}watch = {[BRACES + '{a}' * 300]}", "too many globs"),
    "many globs": ("prockeep.toml", f"{SERVICE}watch = {[BRACES] * 500}", "2,000 globs"),
    "many watchers": (
        "prockeep.toml",
        "".join(f'[services.a{n}]\ncommand = "x"\nwatch = "{BRACES}"\n' for n in range(500)),
        "2,000 globs",
    ),
    "an open reference": ("prockeep.toml", SERVICE + 'cwd = "${services.' + "a." * 200_000 + '"', "4,095 bytes"),
    "many processes": ("Procfile", "".join(f"a{n}: x\n" for n in range(20_000)), "2,000 services"),
}


@pytest.mark.parametrize("case", BLOW_UPS)
def test_a_file_that_would_blow_up_is_refused_cheaply(tmp_path, case):
    name, text, words = BLOW_UPS[case]
    (path := tmp_path / name).write_text(text)
    began = time.process_time()
    tracemalloc.start()
    try:
        with refused("bad_config", words):
            (read_env_file if name == ".env" else load_services)(str(path), {})
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()
    assert time.process_time() - began < 15  # tracing makes it several times slower


def test_the_public_files():
    for path in shared_files("procfiles"):
        assert parse_procfile(path.read_text(), str(path)), path
    for path in shared_files("dotenv"):
        if path.name == "invalid1.env":
            with refused("bad_config", "line 1"):
                read_env_file(str(path), {})
        else:
            assert read_env_file(str(path), {}), path


def test_the_examples_load():
    examples = ROOT / "config"
    settings, defaults = load_settings(str(examples / "config.toml"), [FLEET_TABLE]), Settings()
    assert settings.retention.given() == {
        name: getattr(defaults.retention, name) for name in defaults.retention.options
    }
    assert (settings.environment, settings.idle_exit) == (defaults.environment, defaults.idle_exit)
    assert list(load_services(str(examples / "prockeep.toml"), {})) == ["db", "backup", "styles", "migrate", "api"]
    (unit := configparser.RawConfigParser()).read(examples / "prockeep.service")
    assert unit["Service"]["KillMode"] == "process"
    assert plistlib.loads((examples / "prockeep.plist").read_bytes())["AbandonProcessGroup"] is True
