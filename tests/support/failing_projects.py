"""One small project in each real tool. One bug fails many tests or gives many errors, and another comes once."""

from typing import NamedTuple

from tests.support.commands import PYTHON
from tests.support.failing_builds import CARGO, CRATE, GO_MODULE, FailingBuild

MANY = 6


class Expected(NamedTuple):
    count: int
    message: str  # a part of it
    place: str | None
    name: str | None = None  # of the first test


def each(template, count=MANY):
    return "".join(template.replace("NN", str(number)) for number in range(count))


def project(files, command, *causes):
    return FailingBuild(files, command, []), causes


_SHOP_PY = "def price(text):\n    return int(text)\n\n\ndef total(count):\n    return count * 4 + 1\n"
_PYTEST = {
    "shop.py": _SHOP_PY,
    "test_shop.py": "import shop\ndef test_total():\n    assert shop.total(3) == 12\ndef test_fine(): pass\n"
    + each("def test_price_NN():\n    print('pricing')\n    assert shop.price('$NN') == NN\n"),
}
_UNITTEST = {
    "shop.py": _SHOP_PY,
    "test_shop.py": "import shop, unittest\nclass Shop(unittest.TestCase):\n"
    "    def test_total(self):\n        self.assertEqual(shop.total(3), 12)\n    def test_fine(self): pass\n"
    + each("    def test_price_NN(self):\n        'It has a price.'\n        shop.price('$NN')\n"),
}
_SHOP_JS = "exports.price = (item) => {\n  return item.cost.net\n}\nexports.total = (count) => count * 4 + 1\n"
_JEST = {
    "shop.cjs": _SHOP_JS,
    "package.json": "{}",
    "shop.test.js": "const shop = require('./shop.cjs')\ndescribe('shop', () => {\n"
    "  test('total', () => {\n    expect(shop.total(3)).toBe(12)\n  })\n  test('fine', () => { console.log('hi') })\n"
    + each("  test('price NN', () => { shop.price({}) })\n")
    + "})\n",
}
_NODE_TEST = {
    "shop.cjs": _SHOP_JS,
    "shop.test.cjs": "const shop = require('./shop.cjs'), {describe, test} = require('node:test')\n"
    "describe('shop', () => {\n  test('total', () => {\n    require('assert').strictEqual(shop.total(3), 12)\n  })\n"
    "  test('fine', () => {})\n" + each("  test('price NN', () => { shop.price({}) })\n") + "})\n",
}
_JUNIT = {
    "src/main/java/shop/Shop.java": "package shop;\nclass Shop {\n"
    "  static int price(String text) { return Integer.parseInt(text); }\n"
    "  static int total(int count) { return count * 4 + 1; }\n}\n",
    "src/test/java/shop/ShopTest.java": "package shop;\nimport org.junit.*;\npublic class ShopTest {\n"
    "  @Test public void total() { Assert.assertEquals(12, Shop.total(3)); }\n  @Test public void fine() {}\n"
    + each('  @Test public void priceNN() { Shop.price("$NN"); }\n')
    + "}\n",
}
POM = """<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>shop</artifactId>
<version>1</version>
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
</dependencies></project>
"""
_PLUGIN = "org.apache.maven.plugins:maven-"
MAVEN = (  # Debian's own plugins, so that nothing is fetched
    "mvn -o -Dmaven.repo.local=/usr/share/maven-repo "
    f"{_PLUGIN}compiler-plugin:3.10.1:compile {_PLUGIN}compiler-plugin:3.10.1:testCompile "
    f"{_PLUGIN}surefire-plugin:2.22.3:test"
)
BUILD_GRADLE = """apply plugin: 'java'
dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
"""
_C = {"a.c": each("int fNN(void) { return missing; }\n") + "int g(void) { return 1 }\n"}
_TYPESCRIPT = {"a.ts": each("let nNN: number = 'x';\n") + "missing();\n"}
_TSC = "node {typescript}/bin/tsc --noEmit --lib es5 a.ts"
PYTEST = f"{PYTHON} -m pytest -p no:cacheprovider -p no:hypothesispytest"

_BAD_INT = "ValueError: invalid literal for int()"
_PYTEST_CAUSES = (
    Expected(MANY, _BAD_INT, "shop.py:2", "test_shop.py::test_price_0"),
    Expected(1, "assert 13 == 12", "test_shop.py:3", "test_shop.py::test_total"),
)
_UNITTEST_CAUSES = (
    Expected(MANY, _BAD_INT, "shop.py:2", "test_shop.Shop.test_price_0"),
    Expected(1, "AssertionError: 13 != 12", "test_shop.py:4", "test_shop.Shop.test_total"),
)
_UNDEFINED = "Cannot read properties of undefined"
_NODE_CAUSES = (
    Expected(MANY, _UNDEFINED, "shop.cjs:2", "price 0"),
    Expected(1, "strictly equal", "shop.test.cjs:4", "total"),
)
_TSC_CAUSES = Expected(MANY, "TS2322: Type 'string' is not", "a.ts:1"), Expected(1, "Cannot find name", "a.ts:7")
_RUFF = {"a.py": "import os\n" + each("print(missing, NN)\n")}
_RUFF_CAUSES = Expected(MANY, "Undefined name `missing`", "a.py:2"), Expected(1, "`os` imported but unused", "a.py:1")

FIFTY_TWO_FAILURES = FailingBuild(
    {
        "fmt.py": "def wrap_text(text):\n    return text\n\ndef usage(name):\n    return wrap_text(name, indent=2)\n\n"
        "def width(text):\n    return len(text) + 1\n\ndef option(name):\n    return {}[name]\n",
        "test_fmt.py": "import fmt, pytest\n"
        "@pytest.mark.parametrize('text', ['ab', 'abc'])\n"
        "def test_width(text):\n    assert fmt.width(text) == len(text)\n"
        + each("def test_usage_NN():\n    assert fmt.usage('cmdNN') == 'cmdNN'\n", 48)
        + "def test_colour(): fmt.option('colour')\ndef test_pager(): fmt.option('pager')\n"
        + each("def test_fine_NN(): pass\n", 200),
    },
    f"{PYTEST} test_fmt.py",
    [
        "48x TypeError: wrap_text() got an unexpected keyword argument 'indent'  fmt.py:5",
        "2x assert 3 == 2  test_fmt.py:4",
        "4 == 3",
        "2x KeyError: 'colour'  fmt.py:11",
        "'pager'",
    ],
)

PROJECTS = {
    "pytest": project(_PYTEST, PYTEST, *_PYTEST_CAUSES),
    "pytest, short": project(_PYTEST, f"{PYTEST} -v --tb=short", *_PYTEST_CAUSES),
    "pytest, native": project(_PYTEST, f"CI=1 {PYTEST} -q --tb=native", *_PYTEST_CAUSES),
    "unittest": project(_UNITTEST, f"{PYTHON} -m unittest", *_UNITTEST_CAUSES),
    "django": project(
        _UNITTEST | {"settings.py": "SECRET_KEY = 'x'\n"},
        f"{PYTHON} -m django test --settings settings",
        *_UNITTEST_CAUSES,
    ),
    "vitest": project(
        _JEST,
        "node {vitest}/vitest.mjs run --globals --no-cache --pool threads",
        Expected(MANY, _UNDEFINED, "shop.cjs:2", "shop.test.js > shop > price 0"),
        Expected(1, "expected 13 to be 12", "shop.test.js:4", "shop.test.js > shop > total"),
    ),
    "jest": project(
        _JEST,
        "node {jest}/bin/jest.js --no-cache",
        Expected(MANY, _UNDEFINED, "shop.cjs:2", "shop.test.js > shop › price 0"),
        Expected(1, "expect(received).toBe(expected)", "shop.test.js:4", "shop.test.js > shop › total"),
    ),
    "node:test": project(_NODE_TEST, "node --test --test-reporter tap", *_NODE_CAUSES),
    "node:test, spec": project(_NODE_TEST, "node --test --test-reporter spec", *_NODE_CAUSES),
    "go test": project(
        GO_MODULE
        | {
            "a_test.go": 'package demo\nimport "testing"\nfunc TestFine(t *testing.T) {}\n'
            "func TestPrice(t *testing.T) {\n"
            f"  for _, n := range []string{{{each(chr(34) + 'pNN' + chr(34) + ',')}}} {{\n"
            '    t.Run(n, func(t *testing.T) { t.Errorf("price of %q is 0", n) })\n  }\n}\n'
            "func TestTotal(t *testing.T) { var rows []int; _ = rows[3] }\n"
        },
        "go test -vet=off",
        Expected(MANY, 'price of "p0" is 0', "a_test.go:6", "demo.TestPrice/p0"),
        Expected(1, "index out of range [3]", "a_test.go:9", "demo.TestTotal"),
    ),
    "go build": project(
        GO_MODULE | {"a.go": "package main\n" + each("var vNN = missing\n") + 'func main() { var _ int = "x" }\n'},
        "go build",
        Expected(MANY, "undefined: missing", "a.go:2"),
        Expected(1, 'cannot use "x"', "a.go:8"),
    ),
    "cargo test": project(
        CRATE
        | {
            "src/lib.rs": "pub fn price(text: &str) -> u8 { text.parse().unwrap() }\n"
            "#[test] fn total() { assert_eq!(3 * 4 + 1, 12); }\n#[test] fn fine() {}\n"
            + each('#[test] fn price_NN() { price("$NN"); }\n')
        },
        f"{CARGO} test --lib -- --test-threads 1",
        Expected(MANY, "InvalidDigit", "src/lib.rs:1", "price_0"),
        Expected(1, "left == right", "src/lib.rs:2", "total"),
    ),
    "cargo build": project(
        CRATE | {"src/lib.rs": each("pub fn fNN() -> u8 { missing }\n") + 'pub fn g() -> u8 { let x = 1; "x" }\n'},
        f"{CARGO} build",
        Expected(MANY, "cannot find value `missing`", "src/lib.rs:1"),
        Expected(1, "mismatched types", "src/lib.rs:7"),
    ),
    "ctest": project(
        {
            "t.c": "#include <assert.h>\n#include <stdio.h>\nint main(int count, char **words) {\n"
            '  assert(count == 1);\n  puts("total: error: 13 is not 12");\n  return 1;\n}\n',
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(t C)\nenable_testing()\n"
            "add_executable(t t.c)\nadd_test(total t)\nadd_test(fine true)\n" + each("add_test(price_NN t NN)\n"),
        },
        "cmake . && make && ctest --output-on-failure",
        Expected(MANY, "Assertion `count == 1' failed", "t.c:4", "price_0"),
        Expected(1, "13 is not 12", None, "total"),
    ),
    "maven": project(
        _JUNIT | {"pom.xml": POM},
        MAVEN,
        Expected(MANY, "NumberFormatException", "ShopTest.java:6", "shop.ShopTest.price0"),
        Expected(1, "expected:<12> but was:<13>", "ShopTest.java:4", "shop.ShopTest.total"),
    ),
    "gradle": project(
        _JUNIT | {"build.gradle": BUILD_GRADLE},
        "gradle --offline --no-daemon -g .home test",
        Expected(MANY, "NumberFormatException", "ShopTest.java:6", "shop.ShopTest > price0"),
        Expected(1, "AssertionError", "ShopTest.java:4", "shop.ShopTest > total"),
    ),
    "gcc": project(_C, "gcc -c a.c", Expected(MANY, "undeclared", "a.c:1"), Expected(1, "expected", "a.c:7")),
    "clang": project(_C, "clang -c a.c", Expected(MANY, "undeclared", "a.c:1"), Expected(1, "expected", "a.c:7")),
    "tsc": project(_TYPESCRIPT, f"{_TSC} --pretty false", *_TSC_CAUSES),
    "tsc, pretty": project(_TYPESCRIPT, f"{_TSC} --pretty", *_TSC_CAUSES),
    "mypy": project(
        {"a.py": each("nNN: int = 'x'\n") + "missing()\n"},
        f"{PYTHON} -m mypy a.py",
        Expected(MANY, "Incompatible types in assignment", "a.py:1"),
        Expected(1, 'Name "missing" is not defined', "a.py:7"),
    ),
    "ruff": project(_RUFF, f"{PYTHON} -m ruff check --isolated --select F a.py", *_RUFF_CAUSES),
    "ruff, concise": project(
        _RUFF, f"{PYTHON} -m ruff check --isolated --select F --output-format concise a.py", *_RUFF_CAUSES
    ),
    "eslint": project(
        {
            "a.js": each("missing(NN)\n") + "debugger\nvar unused\n",
            "eslint.config.mjs": "export default [{rules: {'no-undef': 2, 'no-debugger': 2, 'no-unused-vars': 1}}]\n",
        },
        "node {eslint}/bin/eslint.js a.js",
        Expected(MANY, "'missing' is not defined", "a.js:1"),
        Expected(1, "Unexpected 'debugger'", "a.js:7"),
    ),
}
