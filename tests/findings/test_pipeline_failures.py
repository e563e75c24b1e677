import pytest

from prockeep import Client
from tests.support.processes import eventually, gate, is_alive, kill_supervisor


@pytest.fixture
def brief(home):
    with Client(brief=True) as client:
        yield client


def test_r9_the_header_names_the_stage_that_failed(cli):
    header, output = cli("--brief", "run", "-c", "sh -c 'echo bad; exit 1' | tail -1").out.splitlines()
    for verb in ("why", "status"):
        assert "the first stage exited 1" in cli("--brief", verb, header.partition(":")[0]).out
    assert (": exited 0 " in header, header.endswith("the first stage exited 1"), output) == (True, True, "bad")


@pytest.mark.parametrize(
    ("script", "statuses"),
    [
        ("true | sh -c 'exit 7' | cat", [0, 7, 0]),
        ("false | cat; echo later", [1, 0]),
        ("cd . && false 2>&1 | cat && exec true", [1, 0]),
        ("trap 'echo bye' EXIT; false | cat", [1, 0]),
        ("sh -c 'kill -SEGV $$' | cat", [139, 0]),
        ("for n in {1..2000}; do :; done; [[ -z $(trap -p DEBUG) ]] && false | cat", [1, 0]),
        ("yes | head -1", None),
        ("true | false", None),
        ("false || true", None),
    ],
)
def test_only_a_hidden_failure_is_reported(brief, script, statuses):
    assert brief.run(script).pipeline == statuses


@pytest.mark.parametrize(
    "script",
    [
        "set -eu; false | cat; echo $? ${PIPESTATUS[@]}; echo a b; echo $_ $LINENO; exit 4",
        "false | cat; set -x; x=$(false); [[ a =~ a ]]; echo $BASH_REMATCH; false",
        "set -o pipefail; false | cat",
        "env | grep -e BASH_ENV -e PIPELINE",
    ],
)
def test_the_script_behaves_as_it_does_unwatched(client, brief, script):
    plain, watched = (each.run(f"exec 2>&1; {script}") for each in (client, brief))
    assert (watched.output, watched.job.exit_code) == (plain.output, plain.job.exit_code)
    assert watched.job.command == plain.job.command


@pytest.mark.own_home
def test_the_statuses_outlive_the_supervisor(brief, workspace):
    job = brief.start(f"{gate()}; false | cat").job
    kill_supervisor(brief)
    (workspace / "go").touch()
    eventually(lambda: not is_alive(job.pid))
    assert brief.wait(job.id).pipeline == [1, 0]
