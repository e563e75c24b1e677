import pytest

from prockeep.secrets.typed import TypedSecrets
from tests.support.commands import PYTHON, need, python_3_13
from tests.support.secrets import SECRET, TOKEN

PROGRAMS = {
    "bash": (lambda: [need("bash"), "--norc"], "API_KEY='{}'", "echo ${#API_KEY}"),
    "zsh": (lambda: [need("zsh"), "-f"], "API_KEY='{}'", "echo ${#API_KEY}"),
    "fish": (
        lambda: [need("fish"), "-N", "-C", "function fish_prompt; echo -n '> '; end"],
        "export API_KEY='{}'",
        "string length $API_KEY",
    ),
    "python": (lambda: [PYTHON, "-q"], "API_KEY='{}'", "len(API_KEY)"),
    "python 3.13": (lambda: [python_3_13(), "-q"], "API_KEY='{}'", "len(API_KEY)"),
}


@pytest.mark.parametrize("cols", [120, 40])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_secret_in_a_typed_line_is_neither_repeated_nor_stored(client, name, cols):
    command, assignment, question = PROGRAMS[name]
    job = client.start(command(), pty=True, cols=cols, until_input=True).job
    for secret in (SECRET, TOKEN):
        assert "API_KEY" not in client.send(job.id, assignment.format(secret)).output
    assert str(len(TOKEN)) in client.send(job.id, question).output.split()
    stored = b"".join(client.iter_output(job.id, raw=True)).decode()
    pieces = [secret[at : at + 7] for secret in (SECRET, TOKEN) for at in range(len(secret) - 6)]
    assert [each for each in pieces if each in stored] == []
    assert f"API_KEY='{'*' * len(SECRET)}'" in client.logs(job.id).output.replace("\n", "").replace("\\", "")


def test_the_echo_of_a_secret_ends_no_wait_and_the_answer_does(client):
    job = client.start('read line; echo first; read more; echo "$line"', pty=True, until_input=True).job
    assert client.send(job.id, f"DB_PASSWORD=shop {TOKEN}", until="ghp_|shop|first").output == "first\n"
    assert client.send(job.id, "", until="ghp_aB3").reason == "matched"


def test_words_of_a_typed_secret_stay_elsewhere():
    typed = TypedSecrets([b"postgres123", b"django-insecure-x7$Kq9"])
    assert typed.starred(b"postgres=# django-insecure", [])[0] == b"postgres=# django-insecure"
