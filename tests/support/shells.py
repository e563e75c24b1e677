"""Real shells, set up as their users have them."""

import os
from pathlib import Path
from typing import NamedTuple

from tests.support.commands import missing, need

_PLUGINS = [f"/usr/share/{name}/{name}.zsh" for name in ("zsh-autosuggestions", "zsh-syntax-highlighting")]
_ZSH_PLUGINS = "".join(f"source {path}\n" for path in _PLUGINS)
_NO_PASTE = "bind 'set enable-bracketed-paste off' 2>/dev/null\n"
_BASH_PROMPT = r"PS1='\[\e[32m\]top \t\[\e[0m\]\n\[\e[1m\]\t ⚡\[\e[0m\] '"
_ZSH_PROMPT = r"PROMPT=$'%F{blue}top %*%f\n⚡ '; RPROMPT='%*'" + "\n"
_ZSH_TRANSIENT = f"""
precmd() {{ {_ZSH_PROMPT} }}
zle-line-finish() {{ PROMPT='> '; RPROMPT=; zle reset-prompt }}
zle -N zle-line-finish
"""
_ZSH_CLOCK = """
TMOUT=1; TRAPALRM() { zle && zle reset-prompt }
zle-line-finish() { zle reset-prompt }
zle -N zle-line-finish
"""
_FISH_PROMPT = """
function fish_prompt
    if set -q short; set -e short; echo -en '\\e[0J> '; return; end
    set_color blue; echo top (date +%T); set_color normal; echo -n '⚡ '
end
function fish_right_prompt; date +%T; end
abbr -a say 'echo EXPANDED >/dev/null; echo'
"""
_FISH_TRANSIENT = """
function accept; commandline --is-valid; and set -g short; commandline -f repaint execute; end
bind \\r accept
"""


class Shell(NamedTuple):
    program: str
    settings: str = ""
    prompt: str = r"[^\n]*[#$%>] "  # a pattern for all of it
    is_relayed: bool = False  # it runs on a terminal of its own, as behind ssh
    hides_upper_prompt: bool = True  # between the lines of one input

    def command(self):
        """Write its settings into the test's home, and return the command that starts it."""
        home = Path(os.environ["HOME"])
        if _ZSH_PLUGINS in self.settings and not all(map(os.path.exists, _PLUGINS)):
            missing("zsh-autosuggestions or zsh-syntax-highlighting is not installed")
        # With these folders, fish does not start to read all manual pages in the background.
        for folder in (".config/fish", ".local/share/fish/generated_completions", ".cache/fish/generated_completions"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        (home / ".zshenv").write_text("skip_global_compinit=1\n")
        for name in (".bashrc", ".zshrc", ".config/fish/config.fish"):
            (home / name).write_text(self.settings + "\n")
        program = need(self.program)
        relay = "import pty, sys; pty.spawn(['sh', '-c', 'stty rows 40 cols 80; exec $0', sys.argv[1]])"
        return [need("python3"), "-c", relay, program] if self.is_relayed else [program]


_TWO_ROWS = r"top [\d: ]+\n(?:[\d:]+ )?⚡[\d: ]*"
SHELLS = {
    "bash": Shell("bash"),
    "bash-fancy": Shell("bash", _BASH_PROMPT, _TWO_ROWS),
    "bash-no-paste": Shell("bash", _NO_PASTE + _BASH_PROMPT, _TWO_ROWS, hides_upper_prompt=False),
    "zsh": Shell("zsh"),
    "zsh-plugins": Shell("zsh", _ZSH_PROMPT + _ZSH_PLUGINS, _TWO_ROWS),
    "zsh-transient": Shell("zsh", _ZSH_TRANSIENT + _ZSH_PLUGINS, _TWO_ROWS),
    "zsh-clock": Shell("zsh", _ZSH_PROMPT + _ZSH_CLOCK + _ZSH_PLUGINS, _TWO_ROWS),
    "zsh-no-paste": Shell("zsh", "unset zle_bracketed_paste\n" + _ZSH_PROMPT + _ZSH_PLUGINS, _TWO_ROWS),
    "fish": Shell("fish"),
    "fish-fancy": Shell("fish", _FISH_PROMPT, _TWO_ROWS),
    "fish-transient": Shell("fish", _FISH_PROMPT + _FISH_TRANSIENT, _TWO_ROWS),
}
for _name in ("bash-no-paste", "zsh-plugins", "fish-fancy"):
    SHELLS[f"relayed-{_name}"] = SHELLS[_name]._replace(is_relayed=True)
