"""Telling real menus, which wait for a key, from Node programs that are busy.

A timer that outlasts the test stands for whatever else a program's event loop waits for.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.commands import need, node_package
from tests.support.processes import eventually
from tests.support.shells import SHELLS
from tests.support.systems import IS_PORTABLE

TIMER = "setTimeout(() => {}, 600_000);\n"
LONG_WORK = "await new Promise((done) => setTimeout(done, 600_000));\n"
LISTEN = "process.stdin.on('data', () => {});\n"
RAW = LISTEN + "process.stdin.setRawMode(true);\n"
FORMS = {
    "@clack/prompts": """
        import * as p from '@clack/prompts';
        const options = ['red', 'green', 'blue'].map((value) => ({value, label: value}));
        const answers = [await p.select({message: 'First', options}), await p.multiselect({message: 'Second', options}),
            await p.text({message: 'Third', placeholder: 'a name'}), await p.confirm({message: 'Fourth'})];
    """,
    "@inquirer/prompts": """
        import * as p from '@inquirer/prompts';
        const choices = ['red', 'green', 'blue'];
        const answers = [await p.select({message: 'First', choices}), await p.checkbox({message: 'Second', choices}),
            await p.input({message: 'Third'}), await p.confirm({message: 'Fourth'})];
    """,
    "prompts": """
        import prompts from 'prompts';
        const choices = ['red', 'green', 'blue'].map((value) => ({value, title: value}));
        const ask = async (type, message, more) => (await prompts({type, message, name: 'it', ...more})).it;
        const answers = [await ask('select', 'First', {choices}), await ask('multiselect', 'Second', {choices}),
            await ask('text', 'Third'), await ask('confirm', 'Fourth', {initial: true})];
    """,
}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


def link_packages(workspace, name):
    (workspace / "node_modules").symlink_to(node_package(name).parents[name.count("/")])


def start_node(client, workspace, source, **options):
    (workspace / "main.mjs").write_text(source)
    return client.start([need("node"), "main.mjs"], pty=True, max_wait=60, **options)


def answer(client, job, text=None, **options):
    """Type, and return the screen once the job waits again."""
    assert client.send(job, text, max_wait=60, **options).reason == "input", client.screen(job).screen
    return client.screen(job).screen


def assert_busy(client, job):
    assert client.wait(job, until_input=True, max_wait=0.8).reason == "deadline", client.screen(job).screen
    assert client.status(job).waiting_for_input is (None if IS_PORTABLE else False)


@pytest.mark.parametrize("package", FORMS)
def test_t2_each_question_of_a_form_waits_and_the_work_after_it_does_not(client, workspace, package):
    link_packages(workspace, package)
    source = TIMER + FORMS[package] + RAW + "process.stdin.resume(); console.log('got', answers.join());"
    reply = start_node(client, workspace, source, until_input=True)
    job = reply.job.id
    assert (reply.reason, "First" in reply.output, client.status(job).waiting_for_input) == ("input", True, True)
    answer(client, job, keys=["down"])
    assert "Second" in answer(client, job, keys=["enter"])
    assert "Third" in answer(client, job, keys=["space", "enter"])
    assert "Ada" in answer(client, job, "Ada", newline=False)
    assert "Fourth" in answer(client, job, keys=["enter"])
    reply = client.send(job, keys=["enter"], until="got green,red,Ada,true", until_input=True, max_wait=60)
    assert reply.reason == "matched"
    assert_busy(client, job)


def test_a_menu_waits_on_after_a_key_that_it_ignores_and_an_answer_that_it_refuses(client, workspace):
    link_packages(workspace, "@clack/prompts")
    job = start_node(client, workspace, TIMER + FORMS["@clack/prompts"], until_input=True).job.id
    answer(client, job, keys=["x"])
    answer(client, job, keys=["enter"])
    assert "at least one" in answer(client, job, keys=["enter"])


@pytest.mark.parametrize("shell", [None, slow("zsh-plugins"), slow("fish")])
def test_a_scaffolder_behind_npx(client, workspace, shell):
    link_packages(workspace, "create-vite")
    command = f"{need('npx')} --offline create-vite"
    job = client.start(SHELLS[shell].command() if shell else command, pty=True, until_input=True, max_wait=60).job.id
    if shell:
        answer(client, job, command)
    assert "Project name" in client.screen(job).screen
    assert "Select a framework" in answer(client, job, "site")
    assert "Select a variant" in answer(client, job, keys=["enter"])
    assert "Done" in client.send(job, keys=["enter"], max_wait=60).output
    assert (workspace / "site" / "package.json").exists()


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--height 10",
        slow("--height 10 --no-mouse --prompt 'pick '"),
        slow("--height 9 --reverse --border --no-mouse"),
    ],
)
def test_t2_fzf(client, options):
    reply = client.start(f"seq 100 | {need('fzf')} {options}", pty=True, until_input=True, max_wait=60)
    job = reply.job.id
    assert (reply.reason, client.wait(job, until="100/100", max_wait=60).reason) == ("input", "matched")
    reply = client.send(job, "77", newline=False, max_wait=60)
    assert reply.reason == "input"
    assert client.wait(job, quiet=0.3, max_wait=60).output.count("1/100") == 1
    reply = client.send(job, keys=["enter"], until="never", max_wait=60)
    assert (reply.job.exit_code, reply.output.split()[-1]) == (0, "77")


def test_t2_vitest_waits_at_rest_and_not_while_a_test_runs(client, workspace):
    link_packages(workspace, "vitest")
    (workspace / "a.test.mjs").write_text("""
        import {existsSync, rmSync, writeFileSync} from 'node:fs';
        import {test} from 'vitest';
        test('slow', async () => {
            writeFileSync('running', '');
            while (!existsSync('go')) await new Promise((done) => setTimeout(done, 50));
            rmSync('go'); rmSync('running');
        }, 600_000);
    """)
    job = client.start(["node_modules/.bin/vitest", "--watch", "--no-cache"], pty=True).job.id
    for keys in ([], ["a"]):
        if keys:
            assert client.send(job, keys=keys, max_wait=0.8).reason == "deadline"
        eventually((workspace / "running").exists)
        assert_busy(client, job)
        (workspace / "go").touch()
        assert client.wait(job, until_input=True, max_wait=60).reason == "input"
        assert "Waiting for file changes" in client.screen(job).screen


BUSY = {
    "computing": RAW + "process.stdout.write('> '); for (;;);",
    "in-steps": RAW + "process.stdout.write('> '); for (;;) await new Promise(setImmediate);",
    "timer": LONG_WORK,
    "listener": LISTEN + "process.stdout.write('Working... ');" + LONG_WORK,
    "raw": RAW + "process.stdout.write('Fetching (3/5)');" + LONG_WORK,
    "may-be-stopped": RAW + "console.log('Building. Press q to quit');" + LONG_WORK,
    "list": RAW + "console.log('> site@1.0.0 build\\n> tsc\\n\\n❯ compile\\n✔ lint');" + LONG_WORK,
    "child": RAW + "(await import('node:child_process')).spawn('sleep', ['600']);",
    "socket": RAW + "(await import('node:net')).createServer().listen(0, '127.0.0.1');",
    "spinner": "(await import('@clack/prompts')).spinner().start('Installing (this takes a while)');" + LONG_WORK,
    "clock": "(await import('@clack/prompts')).spinner({indicator: 'timer'}).start('Installing');" + LONG_WORK,
}


def test_t2_a_busy_node_program_does_not_wait(client, workspace):
    link_packages(workspace, "@clack/prompts")
    jobs = {}
    for name, source in BUSY.items():
        (workspace / f"{name}.mjs").write_text("console.log('begun');" + source)
        jobs[name] = client.start([need("node"), f"{name}.mjs"], pty=True, until="begun", max_wait=60).job.id
        if name in ("computing", "in-steps"):  # they would slow the others down
            assert_busy(client, jobs[name])
            client.stop(jobs.pop(name), grace=0)
    with ThreadPoolExecutor(len(jobs)) as pool:
        replies = pool.map(lambda job: client.wait(job, until_input=True, max_wait=1.5), jobs.values())
        assert dict(zip(jobs, (reply.reason for reply in replies), strict=True)) == dict.fromkeys(jobs, "deadline")


def test_nodes_repl_waits_behind_half_a_line_and_not_during_an_await(client):
    job = client.start([need("node")], pty=True, until_input=True, max_wait=60).job.id
    answer(client, job, "console.log('Choose:\\n  one\\n  two'); " + TIMER.strip() + " 1")
    answer(client, job, "await new Promise((done) => setTimeout(done, 600_000", newline=False)
    assert client.send(job, "))", max_wait=1).reason == "deadline"
    assert_busy(client, job)


def test_half_a_line_that_is_typed_while_the_event_loop_is_awake_is_still_at_the_prompt(client, workspace):
    job = client.start([need("node")], pty=True, until_input=True, max_wait=60).job.id
    handler = "() => { fs.writeFileSync('awake', ''); while (!fs.existsSync('go')); }"
    answer(client, job, f"{TIMER.strip()} void process.on('SIGUSR2', {handler})")
    client.signal(job, "USR2")
    eventually((workspace / "awake").exists)
    client.send(job, "Math.max(1, 600", newline=False, max_wait=0)
    (workspace / "go").touch()
    assert client.wait(job, until_input=True, max_wait=20).reason == "input"


def test_a_question_of_nodes_readline_needs_no_final_character(client, workspace):
    source = "const {stdin: input, stdout: output} = process;\n"
    source += "await (await import('node:readline/promises')).createInterface({input, output}).question('Your name ');"
    assert start_node(client, workspace, TIMER + source, until_input=True).reason == "input"
