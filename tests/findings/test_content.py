import re

import pytest

from prockeep.findings.content import is_content

PROSE = "Errors are values.\nA test that failed is no error.\n" * 20
BUILD = "".join(f"[{n:3}%] Building C object a{n}.o\n" for n in range(40))
PASSED = PROSE + "====== 12 passed, 1 skipped in 0.31s ======\n"
SOURCE = "".join(f"def step_{n}():\n    raise ValueError('error {n}')  # é\n" for n in range(380))


@pytest.mark.parametrize(
    ("script", "code", "output", "expected"),
    [
        ("./report.py", 0, PROSE, True),
        ("./report.py", 1, PROSE, False),
        ("./report.py", None, PROSE, False),
        ("./build.sh", 0, BUILD, False),
        ("./check.sh", 0, PASSED, False),
        ("./show.sh", 0, PASSED + PROSE, True),
        ("cat build.log", 0, BUILD, True),
        ("cat a.py missing.py", 1, PROSE, True),
        ("cat build.log; exit 1", 1, BUILD, False),
        ("tail -f build.log", None, BUILD, False),
        ("pytest -v 2>&1 | tail -300", 0, PASSED, True),
        ("pytest 2>&1 | tee log", 0, PASSED, False),
        ("make && ls out", 0, BUILD, False),
        ("make -s && cat out.txt", 0, PROSE, True),
        ("cd src && LC_ALL=C /usr/bin/diff -u a b", 1, PROSE, True),
        ("./generate\ngit -C app --no-pager diff --exit-code", 1, PROSE, True),
        ("./generate && diff a b", 1, PROSE, False),
        ("./generate; grep x a", 2, PROSE, False),
        ("git push", 1, PROSE, False),
        ("npm run build", 0, PROSE, False),
        ("npm ls --all", 0, PROSE, True),
        ("python3 site/build.py", 0, PROSE, False),
        ("python3 test.py", 0, PROSE, True),
        ("make -j4", 0, PROSE, False),
        ("make help", 0, PROSE, True),
        (".venv/bin/python -m pip install django", 0, PROSE, False),
        ("cargo test -- --list", 0, PROSE, True),
        ("python - <<END\nprint(1) # it's\nEND", 0, PROSE, True),
    ],
)
def test_what_is_content(script, code, output, expected):
    assert is_content(["/bin/bash", "-c", script], code, output) is expected


@pytest.mark.parametrize("command", ["cat a.py", "grep -n . a.py | cut -d: -f2-", "diff /dev/null a.py", "sh show"])
def test_r1_content_comes_whole(brief_mcp, cli, workspace, command):
    (workspace / "a.py").write_text(SOURCE)
    (workspace / "show").write_text("cat a.py")
    header, _, output = brief_mcp.text("run", command=command).partition("\n")
    assert re.fullmatch(r"j\d+: exited [01] after \S+", header)
    assert 18_000 < len(output) <= 24_000
    assert re.sub(r"(?m)^> |\A0a1,760\n", "", output) == SOURCE
    assert cli("--brief", "run", "--", "cat", "a.py").out.partition("\n")[2] == SOURCE


@pytest.mark.parametrize(("size", "newline"), [(None, "\n"), (3000, "\n"), (None, ";")])
def test_longer_content_is_one_stretch_and_the_reply_says_how_to_go_on(brief_mcp, workspace, size, newline):
    (workspace / "a.py").write_text(text := SOURCE.replace("\n", newline) * 3)
    reply = brief_mcp.text("run", command="cat a.py", **({"max_chars": size} if size else {}))
    marker = r"\[\.\.\. lines? [\d-]+ omitted; read job=(j\d+) (\w+)=(\S+), or: .*\]\n"
    start, job, argument, value, end = re.split(marker, reply.partition("\n")[2])
    assert 0.6 * (size or 24_000) < len(start) < len(reply) <= (size or 24_000)
    assert text.endswith(end)
    assert 100 < len(end) < 700
    rest = brief_mcp.text("read", job=job, max_chars=100_000, **{argument: value}).partition("\n")[2]
    assert (start.removesuffix("\n") if argument == "cursor" else start) + rest == text


def test_a_long_answer_of_a_repl_is_content(brief_mcp, workspace):
    (workspace / "a.py").write_text(SOURCE)
    brief_mcp.text("start", command="sh", name="sh", pty=True, until_input=True)
    assert SOURCE in brief_mcp.text("send", job="sh", text="cat a.py")
