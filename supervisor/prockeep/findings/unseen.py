"""What explains a run's failure, among the lines that its caller was not shown."""

from collections.abc import Mapping

from prockeep.findings import causes
from prockeep.findings.digest import summary
from prockeep.findings.digest.long_lines import cut
from prockeep.findings.digests import digested, line_blocks
from prockeep.findings.finding import Label, lines_covered_by
from prockeep.store.db.statements import Database
from prockeep.store.jobs import records
from prockeep.store.output.log import Log
from prockeep.store.output.reads import tail_text
from prockeep.text.budgets import Budget

_MOST_LINES = 8
_LONGEST_LINE = 200
_LAST_LINES = 3
_RECOGNISED_BY = 100  # characters


def explanation(db: Database, job: int, seen: str, labels: Mapping[int, Label], size: int) -> str:
    """List the causes and the error lines that are not in `seen`, and then a failure's end if that is not either."""
    record, log = records.get(db, job), Log.of(db, job)
    scan = summary.read(line_blocks(log, 0), digested(record, labels=labels)._replace(has_passed=False))

    def is_unseen(text: str) -> bool:
        return text.strip()[:_RECOGNISED_BY] not in seen

    covered = lines_covered_by(each for cause in scan.causes for each in cause.findings)
    lines = [each for each in scan.ranked if each.explains_failure and not (each.is_repeat or each.number in covered)]
    lines = [each for each in lines if is_unseen(each.text)]
    is_worth_it = record.exit_code != 0 and any(each.is_real_error for each in lines)
    best = sorted(lines, key=lambda each: -each.relevance)[: _MOST_LINES // 2 if scan.causes else _MOST_LINES]
    numbered = {each.number: each.text for each in best if is_worth_it}
    if record.exit_code != 0 and not log.dropped(log.tip.size - 1):
        last = tail_text(log, 0, _LAST_LINES).splitlines()
        if last and is_unseen(last[-1]):
            numbered |= dict(enumerate(last, log.tip.lines - len(last) + 1))
    text = "".join(f"line {at}: {cut(line, _LONGEST_LINE)}\n" for at, line in sorted(numbered.items()) if line.strip())
    unseen = [each for each in scan.causes if is_unseen(each.first.message or each.first.name)]
    return (causes.listing(unseen, Budget(max(size // 2, size - len(text)))) if unseen else "") + text
