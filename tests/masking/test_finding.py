import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep.keeper.masking import Masker
from prockeep.masking.discovery import finder_for
from prockeep.masking.finder import SecretFinder
from tests.support.secrets import KEY, KEY_LINES, SECRET, SHAPES, TOKEN

ENCRYPTED_KEY = KEY.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,3F17\n\n", 1)


def masked(text, command=(), **environment):
    return finder_for(environment, command).masked(text)


@pytest.mark.parametrize(
    "name",
    [
        "API_KEY",
        "DB_PASSWORD",
        "PGPASSWORD",
        "MYSQL_PWD",
        "GITHUB_TOKEN",
        "SECRET_KEY_BASE",
        "SENTRY_DSN",
        "TOKEN_2",
        "GPG_PRIVATE_KEY",
        "OLD_API_KEY",
        "API_KEYS",
        "VAULT_SECRET_ID",
    ],
)
def test_a_secret_like_name_is_masked(name):
    assert masked(f"a {SECRET}b", **{name: SECRET}) == f"a [masked {name}]b"


@pytest.mark.parametrize(
    "name",
    [
        "PATH",
        "PWD",
        "OLDPWD",
        "SSH_AUTH_SOCK",
        "TOKEN_FILE",
        "PUBLIC_KEY",
        "TOKENIZERS",
        "KEYBOARD",
        "AUTHOR",
        "AUTH_SERVICE",
    ],
)
def test_other_names_are_not(name):
    assert masked(SECRET, **{name: SECRET}) == SECRET


@pytest.mark.parametrize(
    "value",
    [
        "true",
        "3000",
        "development",
        "Production",
        "1000000",
        "3600s",
        "127.0.0.1",
        "/run/secrets/db",
        "~/key",
        "",
        "certs/server.key",
        "credentials.json",
        "xxxxxxxx",
    ],
)
def test_an_ordinary_value_is_never_masked(value):
    assert masked(f"it is {value}", SECRET_KEY=value, URL=f"x://u:{value}@h") == f"it is {value}"


def test_only_the_password_of_a_url_is_masked_however_it_is_spelt():
    url = "postgres://app:p%40ss-w0rd@db:5432/app"
    assert masked(f"{url} p@ss-w0rd", DB=url) == "postgres://app:[masked DB]@db:5432/app [masked DB]"
    assert masked('"a\\"b c/d9" a%22b%20c%2Fd9', PASSWORD='a"b c/d9') == '"[masked PASSWORD]" [masked PASSWORD]'
    assert masked("p=correct+horse+9", PASSWORD="correct horse 9") == "p=[masked PASSWORD]"


@pytest.mark.parametrize("name", SHAPES)
def test_a_token_is_known_by_its_shape_where_a_word_begins(name):
    token = SHAPES[name]
    for before in ("", "key=", "\x1b[32m", "\\n", '"'):
        assert masked(f"{before}{token}, on") == f"{before}[masked {name}], on"
    assert masked(f"x{token}") == f"x{token}"


def test_look_alikes_of_tokens_stay():
    text = "task-" + "a1" * 20 + " sk-learn-is-a-library-for-python npm_config_cache hf_hub_download ASIA eyJ"
    assert masked(text) == text


def test_a_private_key_keeps_its_frame_and_its_lines():
    begin, *_, end = KEY.splitlines()
    for line_end in ("\n", "\r\n", "\\n"):
        expected = line_end.join([begin, *["[masked PRIVATE_KEY]"] * 3, end, "done"])
        assert masked(KEY.replace("\n", line_end) + "done") == expected
    assert masked(f"{begin}\nis how a key begins\n") == f"{begin}\nis how a key begins\n"
    assert masked(ENCRYPTED_KEY).count("[masked PRIVATE_KEY]") == 3
    assert masked(KEY_LINES[1], TLS_KEY=KEY) == "[masked TLS_KEY]"


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("mysql --password=swordfish db", "mysql --password=[masked PASSWORD] db"),
        ("tool --api-key {} go", "tool --api-key [masked API_KEY] go"),
        ("A=1 DEPLOY_TOKEN='{} two' make", "A=1 DEPLOY_TOKEN='[masked DEPLOY_TOKEN]' make"),
        ('curl -H "Authorization: Bearer {}" x', 'curl -H "Authorization: Bearer [masked AUTHORIZATION]" x'),
        ("curl -H 'X-Api-Key: {}'", "curl -H 'X-Api-Key: [masked X_API_KEY]'"),
        ("curl 'http://h/?a=1&token={}&b=2'", "curl 'http://h/?a=1&token=[masked TOKEN]&b=2'"),
        ('curl -d \'{{"password": "{}"}}\'', 'curl -d \'{"password": "[masked PASSWORD]"}\''),
        ("API_KEY='{}$x&' make", "API_KEY='[masked API_KEY]' make"),
        ("tool --token \\\n  {}?x go", "tool --token \\\n  [masked TOKEN] go"),
        ("SENTRY_DSN=https://{}@h/1 make", "SENTRY_DSN=[masked SENTRY_DSN] make"),
        ("git clone https://me:{}@h/r", "git clone https://me:[masked PASSWORD]@h/r"),
    ],
)
def test_secrets_in_a_command_line(line, shown):
    line = line.format(SECRET)
    assert masked(line, ["bash", "-c", line]) == shown


def test_the_whole_argument_of_a_flag_is_its_value():
    value = "pa$$ w0rd&(more)"
    for command in (["tool", "--password", value], ["tool", f"--password={value}"]):
        assert masked(f"<{value}>", command) == "<[masked PASSWORD]>"
    assert masked(value, ["env", f"API_KEY={value}", "make"]) == "[masked API_KEY]"


@pytest.mark.parametrize(
    "value", ["jdbc:pg://db/x?user=a&password={}", "Server=db;Password={};", "-Ddb.password={} -x"]
)
def test_a_password_in_a_connection_string(value):
    assert masked(value.format("swordfish"), DB=value.format("swordfish")) == value.format("[masked DB]")


def test_a_credential_inside_a_value():
    headers = {"OTEL_EXPORTER_OTLP_HEADERS": f"a=b,x-team={SECRET}", "AUTH_HEADER": "Bearer abc123def"}
    assert masked(f"{SECRET} abc123def", **headers) == "[masked OTEL_EXPORTER_OTLP_HEADERS] [masked AUTH_HEADER]"
    value = f'{{"db": "postgres://u:pw1234@h", "signing": "{SECRET}"}}'
    assert masked(f"{value} pw1234", APP_SECRET=value) == "[masked APP_SECRET] [masked APP_SECRET]"


def test_copies_that_overlap_without_end_are_not_held_without_end():
    masker = Masker(finder_for({"A_TOKEN": "abababab"}, []))
    given_out = b"".join(masker.feed(b"ab" * 4000) for _ in range(20))
    assert given_out and not given_out.replace(b"[masked A_TOKEN]", b"")


@pytest.mark.parametrize(
    "line",
    [
        "API_KEY=$FROM_VAULT1 TOKEN=${OTHER_1} PASSWORD=$(cat file1) make",
        "python -c 'token=next_token; auth=tokens1[0]; sorted(a, key=itemgetter(1))'",
        "docker login --password-stdin registry1 --no-auth deployment",
        "jest --passWithNoTests src/v2/api.test.ts --no-auth tests/test_s3.py",
        "grep -r password: source-files",
    ],
)
def test_code_and_references_in_a_command_line_stay(line):
    assert masked(line, ["bash", "-c", line]) == line


def streamed(parts, finder):
    masker = Masker(finder)
    return b"".join(map(masker.feed, parts)) + masker.release()


PIECES = [
    SECRET,
    SECRET[:7],
    "aabaab",
    "aab",
    TOKEN,
    "ghp_",
    SHAPES["JWT"],
    KEY,
    ENCRYPTED_KEY,
    " ",
    "\n",
    "x",
    "é",
    "\x1b[1m",
    "-",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.lists(st.integers(1, 70), min_size=1, max_size=6))
def test_the_result_is_the_same_however_reads_split_it(pieces, sizes):
    finder, data = finder_for({"A_TOKEN": SECRET, "B_TOKEN": "aabaab"}, []), "".join(pieces).encode()
    parts, at = [], 0
    while at < len(data):
        parts.append(data[at : (at := at + sizes[len(parts) % len(sizes)])])
    assert streamed(parts, finder).decode() == finder.masked(data.decode())


def test_the_rest_of_a_secret_is_masked_after_its_start_was_given_out():
    masker = Masker(finder_for({"A_TOKEN": SECRET}, []))
    assert bytes(masker.feed(b"> Zq")) + masker.release() == b"> Zq"
    assert masker.feed(SECRET[2:].encode() + b"\n") == b"[masked A_TOKEN]\n"


def test_a_flood_is_searched_as_a_trickle_is():
    values = {b"\0\xff(odd" + b"long" * 20: "ODD", SECRET.encode(): "A"}
    block = b"filler " * 100_000 + b" ".join([*values, b"\0\xff(odd" + b"long" * 19, TOKEN.encode()]) + b"\n"
    finder = SecretFinder(values, finds_tokens=True)
    assert [[span.name for span in finder.spans(block)] for _ in range(4)] == [["ODD", "A", "GITHUB_TOKEN"]] * 4
    assert finder._needles._compiled
