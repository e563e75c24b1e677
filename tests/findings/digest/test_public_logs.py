import pytest

from tests.support.commands import shared_files
from tests.support.recall import diff_reply, recall, run_reply, share_beaten, tail, without_timestamps


def cases(folder):
    return [path.parent for path in shared_files(folder) if path.name == "signals.json"]


@pytest.mark.parametrize(("size", "is_stamped", "least"), [(8000, True, 0.97), (8000, False, 0.97), (4000, True, 0.92)])
@pytest.mark.exhaustive
def test_the_reply_to_a_failed_ci_run_explains_it(brief_mcp, workspace, size, is_stamped, least):
    def reply_to(case):
        log = case / "fail.log"
        return run_reply(brief_mcp, log if is_stamped else without_timestamps(log, workspace), size)

    assert recall(cases("failures"), reply_to) >= least


@pytest.mark.exhaustive
def test_builds_in_other_languages_are_explained_better_than_by_their_end(brief_mcp):
    replies = {case: run_reply(brief_mcp, case / "fail.log", 8000) for case in cases("languages")}
    assert recall(replies, replies.get) >= 0.92
    assert share_beaten(replies, lambda case: tail(case / "fail.log", 8000)) <= 0.04


@pytest.mark.exhaustive
def test_the_diff_of_a_regression_explains_it(brief_mcp):
    assert recall(cases("regressions"), lambda case: diff_reply(brief_mcp, case, 2000)) >= 0.93
