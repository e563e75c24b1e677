"""One suite of tests for each real runner, written from the fate of each of its tests."""

import re
from typing import NamedTuple

from tests.support.commands import PYTHON, REAL_HOME, need, node_package
from tests.support.failing_builds import CRATE, GO_MODULE
from tests.support.failing_projects import BUILD_GRADLE, MAVEN, POM

PYTEST = f"{PYTHON} -m pytest"
QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}  # an edit may keep a file's size
VARIABLES = QUICK | {"HOME": REAL_HOME, "GOPROXY": "off", "GOFLAGS": "-buildvcs=false"}
VARIABLES["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # or Java takes every core from other tests


class Suite(NamedTuple):
    command: str
    file: str
    frame: str  # with TESTS in it
    test: str  # with NAME, and OK for a condition
    skipped: str
    crash: str  # a test that ends the runner, or keeps its file from loading
    files: dict[str, str] = {}  # noqa: RUF012

    def write(self, folder, **fates):
        """Each fate is pass, fail, skip or crash."""
        forms = {"pass": self.test.replace("OK", "1 == 1"), "fail": self.test.replace("OK", "1 == 2")}
        forms |= {"skip": self.skipped.replace("OK", "1 == 2"), "crash": self.crash}
        tests = "".join(forms[fate].replace("NAME", name) + "\n" for name, fate in fates.items())
        for path, text in (self.files | {self.file: self.frame.replace("TESTS", tests)}).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)

    def run(self, client, more="", **options):
        need(self.command.split()[0])
        packages = {name: node_package(name) for name in re.findall(r"{(\w+)}", self.command)}
        return client.run(f"{self.command.format(**packages)} {more}".strip(), env=VARIABLES, **options)


_PYTEST = Suite(
    PYTEST,
    "test_shop.py",
    "import os, pytest\nTESTS",
    "def test_NAME():\n    assert OK",
    "@pytest.mark.skip\ndef test_NAME():\n    assert OK",
    "def test_NAME():\n    os._exit(0)",
)
_UNITTEST = Suite(
    f"{PYTHON} -m unittest",
    "test_shop.py",
    "import unittest\nclass Shop(unittest.TestCase):\nTESTS",
    "    def test_NAME(self):\n        self.assertTrue(OK)",
    "    @unittest.skip('later')\n    def test_NAME(self):\n        self.assertTrue(OK)",
    "    import missing",
)
_JS_TEST = "test('NAME', () => { if (!(OK)) throw new Error('wrong') })"
_JEST = Suite(
    "node {jest}/bin/jest.js",
    "shop.test.js",
    "TESTS",
    _JS_TEST,
    _JS_TEST.replace("test(", "test.skip("),
    "throw new Error('at load')",
    {"package.json": "{}"},
)
_NODE = _JEST._replace(command="node --test --test-reporter tap", frame="const {test} = require('node:test')\nTESTS")
_JUNIT = Suite(
    MAVEN,
    "src/test/java/shop/ShopTest.java",
    "package shop;\nimport org.junit.*;\npublic class ShopTest {\nTESTS}\n",
    "  @Test public void NAME() { Assert.assertTrue(OK); }",
    "  @Ignore\n  @Test public void NAME() { Assert.assertTrue(OK); }",
    "  @Test public void NAME() { missing(); }",
    {"pom.xml": POM},
)
_GO = Suite(
    "go test -vet=off",
    "a_test.go",
    'package demo\nimport "testing"\nTESTS',
    'func Test_NAME(t *testing.T) {\n  if !(OK) { t.Error("wrong") }\n}',
    'func Test_NAME(t *testing.T) {\n  t.Skip("later")\n  if !(OK) { t.Error("wrong") }\n}',
    "func Test_NAME(t *testing.T) { go panic(1); select {} }",
    GO_MODULE,
)

SUITES = {
    "pytest": _PYTEST,
    "pytest -q": _PYTEST._replace(command=f"{PYTEST} -q"),
    "pytest -v": _PYTEST._replace(command=f"{PYTEST} -v"),
    "pytest | tail": _PYTEST._replace(command=f"{PYTEST} -q 2>&1 | tail -30"),
    "unittest": _UNITTEST,
    "unittest -v": _UNITTEST._replace(command=f"{PYTHON} -m unittest -v"),
    "jest": _JEST,
    "vitest": _JEST._replace(command="node {vitest}/vitest.mjs run --globals --no-cache --pool threads"),
    "node:test": _NODE,
    "node:test, spec": _NODE._replace(command="node --test --test-reporter spec"),
    "go": _GO,
    "go -v": _GO._replace(command="go test -vet=off -v ./..."),
    "cargo": Suite(
        "cargo --offline test --lib",
        "src/lib.rs",
        "TESTS",
        "#[test]\nfn NAME() { assert!(OK); }",
        "#[test]\n#[ignore]\nfn NAME() { assert!(OK); }",
        "#[test]\nfn NAME() { missing(); }",
        CRATE,
    ),
    "ctest": Suite(
        "ctest",
        "CTestTestfile.cmake",
        "TESTS",
        'add_test(NAME bash -c "[ OK ]")',
        "add_test(NAME false)\nset_tests_properties(NAME PROPERTIES DISABLED TRUE)",
        "add_test(",
    ),
    "maven": _JUNIT,
    "gradle": _JUNIT._replace(
        command="gradle --offline --no-daemon -g .home test", files={"build.gradle": BUILD_GRADLE}
    ),
}


def counts(reply):
    """Give the numbers of a reply's verdict, without those that are 0."""
    names = ("new", "still", "fixed", "flaky", "unconfirmed")
    return {name: count for name in names if reply.verdict and (count := getattr(reply.verdict, name))}
