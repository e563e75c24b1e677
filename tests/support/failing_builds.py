"""Small projects that fail in real tools, each with the facts that someone needs to fix it."""

import os
import re
import subprocess
from typing import NamedTuple

from tests.support.commands import PYTHON, REAL_HOME, need, node_package


class FailingBuild(NamedTuple):
    files: dict[str, str]
    command: str
    facts: list[str]

    def write(self, folder):
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def output(self, folder):
        """Run the tool, and return all that it prints."""
        need(next(word for word in self.command.split() if "=" not in word))
        self.write(folder)
        packages = {name: node_package(name) for name in re.findall(r"{(\w+)}", self.command)}
        # rustup finds its toolchain in the real home, and Go its cache.
        variables = {"HOME": REAL_HOME, "GOPROXY": "off", "GOFLAGS": "-buildvcs=false", "FORCE_COLOR": "1"}
        command = f"{self.command.format(**packages)} 2>&1"
        done = subprocess.run(command, shell=True, cwd=folder, env=os.environ | variables, capture_output=True)
        assert done.returncode
        return done.stdout


GO_MODULE = {"go.mod": "module demo\n\ngo 1.18\n"}
CRATE = {"Cargo.toml": '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n'}
_C_FILE = {"a.c": "int main(void) { return missing; }\n"}
CARGO = "cargo --color always --offline"

_PYTEST_FILE = """import pytest

def price(count, each):
    return count * each + 1

@pytest.mark.parametrize("number", range(125))
def test_early(number):
    pass

def test_total():
    assert price(3, 4) == 12

def test_user():
    user = {"name": "ada", "role": "guest"}
    assert user == {"name": "ada", "role": "admin"}

@pytest.mark.parametrize("number", range(125))
def test_late(number):
    pass

def test_port():
    settings = {"host": "localhost"}
    assert settings["port"] == 80
"""

THREE_PYTEST_FAILURES = FailingBuild(
    {"test_shop.py": _PYTEST_FILE},
    f"{PYTHON} -m pytest -v -p no:cacheprovider -p no:hypothesispytest --color=yes test_shop.py",
    [
        *("assert 13 == 12", "test_shop.py:11"),
        *("{'role': 'guest'} != {'role': 'admin'}", "test_shop.py:15"),
        *("KeyError: 'port'", "test_shop.py:23"),
    ],
)

BUILDS = {
    "python": FailingBuild(
        {"a.py": "class Boom(Exception): pass\ndef f(): raise Boom('no luck')\nprint('fine')\nf()\n"},
        f"{PYTHON} a.py",
        ['a.py", line 2, in f', "Boom: no luck"],
    ),
    "pytest": THREE_PYTEST_FAILURES,
    "unittest": FailingBuild(
        {
            "test_a.py": "import unittest\nclass Sums(unittest.TestCase):\n"
            "    def test_sum(self):\n        self.assertEqual(1 + 1, 3)\n"
            "    def test_key(self):\n        {}['port']\n"
            + "".join(f"    def test_fine_{number}(self): pass\n" for number in range(100))
        },
        f"{PYTHON} -m unittest -v",
        ['test_a.py", line 4', "AssertionError: 2 != 3", 'test_a.py", line 6', "KeyError: 'port'"],
    ),
    "gcc": FailingBuild(_C_FILE, "gcc -fdiagnostics-color=always a.c", ["a.c:1:25: error: ", "return missing;"]),
    "clang": FailingBuild(_C_FILE, "clang a.c", ["a.c:1:25: error: use of undeclared identifier"]),
    "node": FailingBuild({"a.js": "null.size\n"}, "node a.js", ["TypeError: Cannot read", "a.js:1"]),
    "npm": FailingBuild({"package.json": "{}"}, "npm --no-update-notifier run nothing", ['Missing script: "nothing"']),
    "tsc": FailingBuild(
        {"a.ts": "let n: number = 'x';\n"},
        "node {typescript}/bin/tsc --pretty --noEmit --lib es5 a.ts",
        ["a.ts:1:5 - error TS2322: Type 'string' is not assignable to type 'number'"],
    ),
    "vitest": FailingBuild(
        {
            "a.test.js": "test('logs', () => { console.error('Error: refused, as this test expects') })\n"
            "test('adds', () => {\n  expect({ sum: 1 + 1 }).toEqual({ sum: 3 })\n})\n"
            "test('reads', () => {\n  null.size\n})\n"
        },
        "node {vitest}/vitest.mjs run --globals --no-cache --pool threads",
        ["expected { sum: 2 } to deeply equal { sum: 3 }", "a.test.js:3:26", "TypeError: Cannot read", "a.test.js:6:8"],
    ),
    "cargo build": FailingBuild(
        CRATE | {"src/main.rs": 'fn main() { let _n: u8 = "x"; }\n'},
        f"{CARGO} build",
        ["error[E0308]", "--> src/main.rs:1", "expected `u8`, found `&str`"],
    ),
    "cargo test": FailingBuild(
        CRATE | {"src/lib.rs": "#[test]\nfn adds() { assert_eq!(40 + 1, 42); }\n#[test]\nfn fine() {}\n"},
        f"{CARGO} test --lib",
        ["panicked at", "src/lib.rs:2:13", "left: ", "41", "right: ", "42"],
    ),
    "go build": FailingBuild(
        GO_MODULE | {"a.go": "package main\n\nfunc main() { missing() }\n"},
        "go build",
        ["a.go:3:15: undefined: missing"],
    ),
    "go test": FailingBuild(
        GO_MODULE
        | {
            "a_test.go": 'package demo\n\nimport "testing"\n\nfunc TestFine(t *testing.T) {}\n'
            'func TestSum(t *testing.T) { t.Errorf("sum is %d, not %d", 2, 3) }\n'
            'func TestPanic(t *testing.T) { panic("no luck") }\n'
        },
        "go test -v -vet=off",
        ["--- FAIL: TestSum", "a_test.go:6: sum is 2, not 3", "panic: no luck", "a_test.go:7"],
    ),
    "javac": FailingBuild(
        {"A.java": "class A {\n  int f() { return missing; }\n}\n"},
        "javac A.java",
        ["A.java:2: error: cannot find symbol", "variable missing"],
    ),
    "java": FailingBuild(
        {"A.java": 'class A { public static void main(String[] a) { throw new IllegalStateException("no luck"); } }'},
        "java A.java",
        ["java.lang.IllegalStateException: no luck", "at A.main(A.java:1)"],
    ),
}
