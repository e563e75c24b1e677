from dataclasses import replace

from prockeep.config.env_files import EnvReader
from prockeep.daemon.services import fingerprint as hashing
from prockeep.model.record import Spec
from prockeep.model.services import Check, Service

HEALTH = Check(http="http://127.0.0.1/", interval=1.0, timeout=5.0)
WEB = Spec(
    ["serve"],
    "/app",
    "/app",
    name="web",
    env={"A": "b"},
    restart="always",
    service=Service(["db"], Check(port=80), HEALTH),
)


def fingerprint(spec):
    return hashing.fingerprint(spec, [], EnvReader())


def test_a_fingerprint_equals_the_one_that_release_1_0_gave():
    assert fingerprint(WEB) == "d6ea34402579a6bc10f52ada41d19d0ea8eb2d14d3801a6be5f42bcabf2a9678"


def test_a_change_at_any_depth_changes_the_fingerprint():
    slower = replace(WEB.service, health=replace(HEALTH, interval=2.0))
    specs = [WEB, replace(WEB, pty=True), replace(WEB, env={"A": "c"}), replace(WEB, service=slower)]
    assert len(set(map(fingerprint, specs))) == len(specs)
