import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep.keeper.pump import Masker
from prockeep.secrets.discovery import finder_for
from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.labels import Labels
from tests.support.secret_corpus import ANNOUNCES_SECRET, ENV_FILES, env_file, planted, public_logs
from tests.support.secrets import KEY, KEY_LINES, SECRET, SHAPES, TOKEN

ENCRYPTED_KEY = KEY.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,3F17\n\n", 1)


def masked(text, command=(), **environment):
    return finder_for(environment.items(), command).masked(text)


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
    assert masked(f"{url} p@ss-w0rd", DB=url) == "postgres://app:[masked DB]@db:5432/app [masked DB #2]"
    assert masked('"a\\"b c/d9" a%22b%20c%2Fd9', PASSWORD='a"b c/d9') == '"[masked PASSWORD]" [masked PASSWORD #2]'
    assert masked("p=correct+horse+9", PASSWORD="correct horse 9") == "p=[masked PASSWORD]"


@pytest.mark.parametrize("name", SHAPES)
def test_a_token_is_known_by_its_shape_where_a_word_begins(name):
    token = SHAPES[name]
    for before in ("", "key=", "\x1b[32m", "\\n", '"'):
        assert masked(f"{before}{token}, on") == f"{before}[masked {name}], on"
    assert masked(f"x{token}") == f"x{token}"


@pytest.mark.parametrize(
    "token",
    [
        *(
            prefix + "Ab8RN6_k-Q2xT7v" * 4
            for prefix in ("AQ.", "ya29.", "ya29.c.", "1//0", "glcbt-64_", "gldt-", "hvs.")
        ),
        *("GOCSPX-" + "Ab8R-6_" * 4, "glrt-t1_" + "Ab8R" * 6 + ".01.1a2b3c4d5", "ghs_" + "12345_" + SHAPES["JWT"]),
        *(prefix + "1-My0xLTEy" * 9 for prefix in ("xoxe-", "xoxe.xoxp-", "xwfp-")),
        "hooks.slack.com/" + "workflows/T0001/A0002/4419/" + "Xy12" * 6,
        "hooks.slack.com/" + "triggers/T0001/4419/" + "a1b2" * 8,
        *(prefix + "4eC3" * 6 for prefix in ("rk_test_", "rk_live_", "sk_org_", "whsec_")),
        "ABSK" + "QmVkcm9ja0FQSUtleS+/" * 6 + "==",
    ],
)
def test_the_current_formats_of_vendors(token):
    assert re.fullmatch(r"got \[masked \w+\]\.", masked(f"got {token}."))


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD={}",
        "POSTGRES_PASSWORD: {} # for now",
        "postgres://django:{}@db/django",
        "{{'USER': 'django', 'PASSWORD': '{}'}}",
        '{{\\"password\\":\\"{}\\"}}',
        "password: \x1b[32m'{}'\x1b[39m",
        ':password => "{}"',
        "host=db password={} user=django",
        "Authorization: Bearer {}",
    ],
)
def test_a_weak_secret_is_masked_where_it_stands_as_one(line):
    assert masked(line.format("django"), DB_PASSWORD="django") == line.format("[masked DB_PASSWORD]")


def test_a_weak_secret_stays_everywhere_else():
    text = (
        "django.db.utils.Error in django/db.py, user=django http://django:8000 http://a:django/"
        " SECRET_KEY=django-insecure"
        " password=django.conf.password connect(password=password) token::django the password django"
    )
    assert masked(text, DATABASE_URL="postgres://django:django@db/app", A_PASSWORD="password") == text


def test_a_value_that_names_the_project_its_user_or_a_path_is_weak():
    for variables, places in (
        ({"POSTGRES_USER": "acme2024"}, []),
        ({"DATABASE_URL": "postgres://me@db/acme2024"}, []),
        ({}, ["/srv/acme2024-api"]),
    ):
        finder = finder_for([*variables.items(), ("PGPASSWORD", "acme2024")], places=places)
        assert finder.masked("acme2024 PGPASSWORD=acme2024") == "acme2024 PGPASSWORD=[masked PGPASSWORD]"
    assert masked("acme2024", PGPASSWORD="acme2024") == "[masked PGPASSWORD]"
    assert masked(SECRET, SMTP_USER=SECRET, SMTP_PASSWORD=SECRET) == "[masked SMTP_PASSWORD]"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAIL_URL", "smtp://me@corp.example:{}@smtp.example:587"),
        ("DATABASE_URL", "app:{}@tcp(db:3306)/app"),
        ("DB", "jdbc:oracle:thin:scott/{}@db"),
        ("REDIS", "db:6379,password={},ssl=True"),
        ("A_TOKEN", "${{A_TOKEN:-{}}}"),
        ("A_JSON", '{{"note": "\\ud83d", "token": "\\ud83d-x7Y", "password": "{}"}}'),
        *((name, "{}") for name in ("API_KEY_PAYMENT_SERVICE", "DB_PASSWORD_APP_USER", "DB_PASS_RO", "ADMINPASS")),
        *((name, "{}") for name in ("DBPWD", "ROOTPW", "GITHUB_OAUTH", "USE_AUTH_TOKEN")),
    ],
)
def test_less_usual_places_of_a_secret_in_a_variable(name, value):
    assert masked(SECRET, **{name: value.format(SECRET)}) == f"[masked {name}]"


@pytest.mark.parametrize(
    "line",
    [
        "redis-server --requirepass {}",
        "aws configure set aws_secret_access_key {}",
        "keytool -storepass {}",
        "curl -su me:{} h",
        "mongosh -u me -p {}",
        "sqlcmd -P {}",
        "curl -H 'Cookie: session={}' h",
        "export A_TOKEN=${{A_TOKEN:-{}}}",
    ],
)
def test_less_usual_places_of_a_secret_in_a_command(line):
    assert masked(SECRET, ["sh", "-c", line.format(SECRET)]).startswith("[masked ")


@pytest.mark.parametrize(
    "argument",
    [
        "--two-pass video_1080p.mp4",
        "--ask-vault-pass inventory/prod01",
        "--use-auth-token meta-llama/Llama-3.1-8B-Instruct",
        "--eos-token <|im_end|>",
        "--secret=db-credentials-v2",
        "--key reports/2024-01-15T10-00/a1.csv.gz",
        "AUTH_MODE=OAuth2",
        "JWT_EXPIRES_IN=1h30m0s",
        "SEED=1234567890",
        "PASSWORD_HASHER=django.contrib.auth.hashers.PBKDF2PasswordHasher",
        "ssh://git@git.example:team2/shop@v1",
    ],
)
def test_settings_that_only_sound_like_secrets_stay(argument):
    assert masked(argument, ["tool", *argument.split()]) == argument


def test_a_name_that_only_may_hold_a_secret_needs_a_value_like_one():
    variables = {"JIRA_PROJECT_KEY": "PLATFORM", "SESSION_COOKIE": "sessionid", "S3_KEY": "reports/2024_q3.csv"}
    text = " ".join(f"{name}={value} {value}" for name, value in variables.items())
    assert masked(text, **variables) == text


@pytest.mark.parametrize("seed", range(10))
def test_no_secret_of_the_corpus_gets_through(seed):
    corpus = list(planted(seed))
    finder = finder_for([(each.name, each.value) for each in corpus])
    assert len(corpus) > 100
    assert [each.name for each in corpus if each.secret in finder.masked(f"{each.value} and {each.secret}")] == []


@pytest.mark.parametrize("stack", ENV_FILES)
def test_the_example_settings_of_a_stack_change_no_public_log(stack):
    finder = finder_for([tuple(line.split("=", 1)) for line in env_file(stack).split()])
    logs = (path.read_bytes() for path in public_logs())
    changed = [log[max(0, start - 100) : start] for log in logs for start, _, _ in finder.spans(log)]
    assert [before for before in changed if not ANNOUNCES_SECRET.search(before)] == []


def test_the_labels_of_a_flood_of_secrets_are_bounded_and_keep_both_ends():
    finder, labels = finder_for([]), Labels()
    data = b"".join(b"%s%06d\n" % (TOKEN.encode(), number) for number in range(60_000))
    stored = labels.put_in(data, finder.spans(data), 0, len(data))
    restored = labels.restored(stored)
    assert (restored[:5000], restored[-5000:]) == (data[:5000], data[-5000:])
    assert len(str(labels.as_message())) < 3 << 20 and len(set(stored.splitlines())) == 60_000


def test_look_alikes_of_tokens_stay():
    text = "task-" + "a1" * 20 + " sk-learn-is-a-library-for-python npm_config_cache hf_hub_download ASIA eyJ"
    assert masked(text) == text


def test_a_private_key_keeps_its_frame_and_its_lines():
    begin, *_, end = KEY.splitlines()
    for line_end in ("\n", "\r\n", "\\n"):
        expected = line_end.join([begin, *(f"[masked PRIVATE_KEY{each}]" for each in ("", " #2", " #3")), end, "done"])
        assert masked(KEY.replace("\n", line_end) + "done") == expected
    assert masked(f"{begin}\nis how a key begins\n") == f"{begin}\nis how a key begins\n"
    assert masked(ENCRYPTED_KEY).count("[masked PRIVATE_KEY") == 3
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
        ("mysql -uroot -p{} shop", "mysql -uroot -p[masked PASSWORD] shop"),
        ("mysql -uroot -pshop shop", "mysql -uroot -p[masked PASSWORD] shop"),
        ("curl -s -u me:{} h", "curl -s -u me:[masked PASSWORD] h"),
        ("tool --password shop shop", "tool --password [masked PASSWORD] shop"),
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
    assert masked(f"{SECRET} pw1234", APP_SECRET=value) == "[masked APP_SECRET] [masked APP_SECRET #2]"
    value = '{"user": "svc", "host": "db-7f3a9c1e2b4d", "password": "Vb72kQp9xLm3Tz"}'
    assert masked(value, DB_CREDENTIALS=value) == value.replace("Vb72kQp9xLm3Tz", "[masked DB_CREDENTIALS]")


def test_copies_that_overlap_without_end_are_not_held_without_end():
    masker = Masker(finder_for({"A_TOKEN": "a1a1a1a1"}.items()), Labels())
    given_out = b"".join(masker.feed(b"a1" * 4000) for _ in range(20))
    assert given_out and not re.sub(rb"\[masked A_TOKEN( #\d+)?\]", b"", given_out)


@pytest.mark.parametrize(
    "line",
    [
        "API_KEY=$FROM_VAULT1 TOKEN=${OTHER_1} PASSWORD=$(cat file1) make",
        "python -c 'token=next_token; auth=tokens1[0]; sorted(a, key=itemgetter(1))'",
        "docker login --password-stdin registry1 --no-auth deployment",
        "jest --passWithNoTests src/v2/api.test.ts --no-auth tests/test_s3.py",
        "grep -r password: source-files",
        "pytest tests/test_token.py::test_sha256_roundtrip tests/secret::test_a1b2c3d4",
        "docker build -t auth-token:v1.2.3 . && rake secret:rotate2 && mkdir -p out2024",
    ],
)
def test_code_and_references_in_a_command_line_stay(line):
    assert masked(line, ["bash", "-c", line]) == line


def streamed(parts, finder, labels):
    masker = Masker(finder, labels)
    return b"".join(map(masker.feed, parts)) + masker.release()


PIECES = [
    SECRET,
    SECRET[:7],
    "a1ba1b",
    "a1b",
    "shop",
    "PASSWORD=",
    "://a:",
    "@",
    "[masked A_TOKEN]",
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
    variables = {"A_TOKEN": SECRET, "B_TOKEN": "a1ba1b", "DB_PASSWORD": "shop"}
    finder, data = finder_for(variables.items()), "".join(pieces).encode()
    parts, at, labels = [], 0, Labels()
    while at < len(data):
        parts.append(data[at : (at := at + sizes[len(parts) % len(sizes)])])
    stored = streamed(parts, finder, labels)
    assert labels.restored(stored) == data
    if "[masked A_TOKEN]" not in pieces:  # a printed label is replaced from wherever a read has cut it
        assert stored.decode() == finder.masked(data.decode())


def test_a_printed_label_that_reads_cut_never_turns_into_the_secret():
    parts, labels = [SECRET.encode(), b" [masked A_T", b"OKEN]\n"], Labels()
    assert labels.restored(streamed(parts, finder_for([("A_TOKEN", SECRET)]), labels)) == b"".join(parts)


def test_the_rest_of_a_secret_is_masked_after_its_start_was_given_out():
    masker = Masker(finder_for({"A_TOKEN": SECRET}.items()), Labels())
    assert bytes(masker.feed(b"> Zq")) + masker.release() == b"> Zq"
    assert masker.feed(SECRET[2:].encode() + b"\n") == b"[masked A_TOKEN]\n"


def test_a_flood_is_searched_as_a_trickle_is():
    values = {b"\0\xff(odd" + b"long" * 20: "ODD", SECRET.encode(): "A"}
    block = b"filler " * 100_000 + b" ".join([*values, b"\0\xff(odd" + b"long" * 19, TOKEN.encode()]) + b"\n"
    finder = SecretFinder(values, finds_tokens=True)
    assert [[span.name for span in finder.spans(block)] for _ in range(4)] == [["ODD", "A", "GITHUB_TOKEN"]] * 4
    assert finder._needles._compiled
