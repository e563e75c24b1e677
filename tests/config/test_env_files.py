import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep import ProckeepError
from prockeep.config.env_files import EnvReader
from tests.support.commands import need, refused

KNOWN = {"HOST": "db1", "EMPTY": "", "_": "/usr/bin/env"}


@pytest.fixture
def load(tmp_path):
    def load(*texts, own=None, known=KNOWN):
        paths = [tmp_path / f"{number}.env" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return EnvReader().load(list(map(str, paths)), known, own)

    return load


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("${HOST:-${OTHER:-x}}", "db1"),
        ("${UNSET:-${OTHER:-x}}/", "x/"),
        ("${UNSET-fallback}", "fallback"),
        ("${EMPTY-a}${EMPTY:-b}", "b"),
        ("${HOST:+on}${UNSET+off}", "on"),
        ("${HOST:-${UNSET:?}}", "db1"),
        (r'"cost \${HOST}"', "cost ${HOST}"),
        (r'"\\${HOST}"', r"\db1"),
        (r"pa\$HOST", "pa$HOST"),
        ("$HOST:5432", "db1:5432"),
        ("'$HOST ${HOST}'", "$HOST ${HOST}"),
        (r"""'{"key": "a\\nb"}'""", r'{"key": "a\\nb"}'),
        (r'"a\nb \"c\" \d"', 'a\nb "c" \\d'),
        (r"C:\temp\new", r"C:\temp\new"),
        ('{"a": {"b": "${HOST}"}} # note', '{"a": {"b": "db1"}}'),
        # Passwords, which nobody meant as references.
        *((each, each) for each in ("pa$word", "$2b$10$N9qo8u", "x$$HOST", "a$_-b", "k$(3&x)", "ab${x9", "a`b")),
    ],
)
def test_a_value_is_what_a_shell_or_node_gives(load, written, value):
    assert load(f"A={written}\n") == ({"A": value}, [])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("A=`hunter2`", "backticks"),
        ("A=`hunter2\nB=x`", "backticks"),
        ("A=`hunter2 #`", "backticks"),
        ("A=$(cat hunter2)", "runs none"),
        ('A="$(./hunter2)"', "runs none"),
        ('A=$( echo "a(hunter2)" )', "runs none"),
        ('A=${X:-"hunter2 y"}', "quotes inside"),
        ("A=${X:-hunter2 #b}", "not closed"),
        ("A=ab${hunter2?}x", "requires a variable"),
        ("A=${HOST%hunter2}", "not supported"),
        ("A=${{hunter2.URL}}", "not supported"),
        ("A=${X:-${Y:-hunter2}", "not closed"),
        ("A=${UNSET:?hunter2}", "requires UNSET"),
        ("A=${services.hunter2.port}", "prockeep.toml"),
        (r'A="C:\temp\hunter2"', "backslash"),
        ("A=${B}hunter2\nB=${A}", "refers to itself"),
        ("A:hunter2", "not KEY=VALUE"),
        ('"A"=hunter2', "not KEY=VALUE"),
        ("\u200bA=hunter2", "not KEY=VALUE"),
    ],
)
def test_what_would_be_garbled_is_refused_with_its_line_and_without_its_value(load, line, cause):
    with refused("bad_config", "0.env, line 3", cause) as caught:
        load(f"FIRST=1\n\n{line}\n")
    assert "hunter2" not in str(caught.value)


def test_a_reference_sees_the_value_that_wins(load):
    shared = "DB=shared\nURL=pg://${DB}:$PORT\nHOST=a.${HOST}\nPORT=1\nEARLY=${LATE}\nLATE=z\nODD=$(pwd)\n"
    mine = "DB=mine\nHOST=b.${HOST}\nCOPY=${URL}\nODD=even\n"
    values = load(shared, mine, own={"PORT": "9"}).values
    assert [values[name] for name in ("URL", "COPY", "HOST", "EARLY", "ODD")] == [
        *["pg://mine:9"] * 2,
        "b.a.db1",
        "z",
        "even",
    ]


def test_within_a_file_a_reference_sees_the_line_before(load):
    assert load("A=1\nB=$A\nA=2\n").values == {"A": "2", "B": "1"}


def test_a_variable_that_is_not_set_stays_with_a_warning_that_does_not_show_it(load):
    values, (warning,) = load("A=$NOT_SET/x\n")
    assert (values, "line 1: A keeps" in warning, "NOT_SET" in warning) == ({"A": "$NOT_SET/x"}, True, False)


def test_a_long_chain_is_refused(load):
    with refused("bad_config", "too many steps"):
        load("A=${A}x\n" * 5000)


NAMES = st.sampled_from(["HOST", "EMPTY", "UNSET"])
WORDS = st.recursive(
    st.sampled_from(["a", "/", " ", r"\$", r"\\", "$HOST.", "${HOST}", "${UNSET}"]),
    lambda inner: (
        st.lists(inner, max_size=3).map("".join)
        | st.builds("${{{}{}{}}}".format, NAMES, st.sampled_from([":-", "-", ":+", "+"]), inner)
    ),
)


@settings(max_examples=30)
@given(st.lists(WORDS, min_size=5, max_size=20))
def test_references_are_filled_in_as_bash_does(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "like-bash.env"
    path.write_text("".join(f'V{number}="{word}"\n' for number, word in enumerate(words)))
    script = f". {path}; printf '%s\\n' " + " ".join(f'"$V{number}"' for number in range(len(words)))
    printed = subprocess.check_output([need("bash"), "-c", script], env=KNOWN, text=True, stdin=subprocess.DEVNULL)
    assert list(EnvReader().load([str(path)], KNOWN).values.values()) == printed.split("\n")[:-1]


@given(st.text(alphabet="AB=${}:-?'\"`\\\n #(a)", max_size=30))
def test_any_file_loads_or_names_its_line(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "any.env").write_text(f"A={text}")
    try:
        assert "A" in EnvReader().load([str(path)], {}).values
    except ProckeepError as error:
        assert error.message.startswith(f"{path}, line ")
