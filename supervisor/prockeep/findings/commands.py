"""Taking a job's command apart into the programs that it runs."""

import os
import re
import shlex
from typing import NamedTuple

_SHELLS = {"sh", "bash", "dash", "zsh"}
_JOINS_STREAMS = re.compile(r"(?<!\S)\d?>&\d(?![^\s;&|])")
_OWN_OPTIONS = re.compile(r"^(?:\w+=\S* )*(?:\S*/)?|(?<=git)(?: -[Cc] \S+| --no-pager)+")


class ShellStep(NamedTuple):
    words: list[str]
    operator: str = ";"  # the one after it: ; && || or |

    @property
    def text(self) -> str:
        """Its words, without variables, its program's folder and git's own options."""
        return _OWN_OPTIONS.sub("", " ".join(self.words))


def steps(command: list[str]) -> list[ShellStep]:
    """List the steps of a shell string, or the one of any other command. There are none if it cannot be read."""
    if not (len(command) == 3 and os.path.basename(command[0]) in _SHELLS and command[1].endswith("c")):
        return [ShellStep(command)]
    lexer = shlex.shlex(_JOINS_STREAMS.sub("", command[2]), posix=True, punctuation_chars=";&|\n")
    lexer.whitespace, lexer.whitespace_split = " \t", True
    found, words = list[ShellStep](), list[str]()
    try:
        for word in lexer:
            if word and (operator := word.strip("\n") or ";") in (";", "&&", "||", "|", "|&"):
                found += [ShellStep(words, operator.replace("|&", "|"))] if words else []
                words = []
            else:
                words.append(word)
    except ValueError:  # such as a quote in a here-document
        return []
    return [*found, ShellStep(words)] if words else found
