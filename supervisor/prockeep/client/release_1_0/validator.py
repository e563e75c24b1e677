"""1.0's validator process: a schema and candidates on stdin, a verdict on stdout, and a time limit as its argument."""

import json
import signal
import sys

from prockeep.text.validation import validate


def main() -> None:
    signal.alarm(int(float(sys.argv[1])) + 5)  # in case the server is killed
    verdict = validate(*json.load(sys.stdin.buffer))
    answer = {"problem": verdict.problem} if verdict.problem else {"chosen": verdict.chosen, "errors": verdict.errors}
    print(json.dumps(answer))
