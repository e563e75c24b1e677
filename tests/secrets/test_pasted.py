import pytest

from prockeep.secrets.pasted import read_pasted
from tests.support.secrets import KEY, KEY_LINES, SECRET, TOKEN

OTHER_TEXT = "production db.example shop api_key DATABASE_URL NODE_ENV=production services:"


def found_in(text, pasted):
    data = text.encode()
    return [data[start:end].decode() for start, end, _ in read_pasted(pasted, finds_tokens=False).finder.spans(data)]


@pytest.mark.parametrize(
    "pasted",
    [
        "{}",
        '"{}"',
        "API_KEY={}",
        "export API_KEY='{}' # mine",
        '$env:API_KEY = "{}"',
        "ANY_NAME={}",
        "DATABASE_URL=postgres://shop:{}@db.example/shop",
        "postgres://shop:{}@db.example/shop",
        "https://db.example/?token={}&b=production",
        "api_key: {}",
        '  password: "{}"  # rotate',
        "      - DB_PASSWORD={}",
        "url: redis://:{}@db.example",
        '  "client_secret": "{}",',
        '{{"user": "shop", "password": "{}"}}',
        "curl -H 'Authorization: Bearer {}' https://db.example",
        "API_KEY={} make production",
        "NODE_ENV=production\r\n\r\n# API_KEY={}\r\nHOST=db.example\r\n",
        "services:\n  db:\n    image: production\n    environment:\n      POSTGRES_PASSWORD: {}\n",
        "Bearer {}",
        "ENV API_KEY {}",
        "https://db.example/hooks/{}",
        "HOOK=https://db.example/hooks/{}",
        "machine db.example login shop password {}",
        "- name: API_KEY\n  value: {}\n- name: MODE\n  value: production\n",
        "signing: |\n  {}\nmode: production\n",
        "[default]\naws_secret_access_key = {}\nregion = production\n",
    ],
)
def test_the_secret_is_found_and_nothing_else(pasted):
    assert found_in(f"{OTHER_TEXT} {SECRET} {OTHER_TEXT}", pasted.format(SECRET)) == [SECRET]


@pytest.mark.parametrize(
    "value", ["c2VjcmV0MTIz==", "abcdefgh1=", "x9Kq2Lw=pass", "two words", "#hash-9Kq", "a:b:c:d1"]
)
def test_a_bare_value_may_look_like_something_else(value):
    assert found_in(f"<{value}>", value) == [value]


@pytest.mark.parametrize("pasted", ["API_URL=http://localhost:3000", "# Database\nAPI_KEY=\n", "MODE=production2"])
def test_settings_without_a_secret_give_none(pasted):
    assert found_in(pasted, pasted) == []


def test_keys_and_tokens_under_any_name():
    for pasted in (KEY, f'TLS_KEY="{KEY}"\nMODE=production', "TLS_KEY=" + repr(KEY).replace("'", '"')):
        assert found_in(f"{KEY_LINES[1]} production", pasted) == [KEY_LINES[1]]
    given = f"MODE=production\nGH={TOKEN}\nBUILD=3f9a0c12de45\n"
    assert (found_in(given, given), read_pasted(given, False).skipped) == ([TOKEN], ["MODE", "BUILD"])
