"""Scoring replies on public logs whose explaining facts are labelled. The benchmark and the tests share this."""

import json
import re
import shlex
from statistics import mean

_TIMESTAMP = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?\d{4}-\S+Z ")


def recall(cases, reply_to):
    """The mean share of a case's facts that its reply holds, in any of their spellings."""
    shares = []
    for case in cases:
        facts, reply = json.loads((case / "signals.json").read_text()), reply_to(case)
        shares.append(mean(any(spelling in reply for spelling in fact) for fact in facts))
    return mean(shares)


def share_beaten(replies, other_reply_to):
    """The share of the cases in which another reply holds more of the facts."""
    return mean(recall([case], other_reply_to) > recall([case], replies.get) for case in replies)


def tail(log, size):
    return log.read_bytes()[-size:].decode(errors="replace")


def without_timestamps(log, folder):
    (copy := folder / "bare.log").write_bytes(_TIMESTAMP.sub(b"", log.read_bytes()))
    return copy


def run_reply(session, log, size):
    reply = session.text("run", command=f"cat {shlex.quote(str(log))}; exit 1", max_chars=size)
    assert len(reply) <= size
    return reply


def diff_reply(session, case, size):
    for log, code in (("pass.log", 0), ("fail.log", 1)):
        session.text("run", command=f"cat {shlex.quote(str(case / log))}; exit {code}", name=case.name)
    reply = session.text("read", job=case.name, diff=True, max_chars=size)
    assert len(reply) <= size
    return reply
