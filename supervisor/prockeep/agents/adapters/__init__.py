"""All that differs between agent clients: where their hooks are set up, and what those are told."""

from prockeep.agents.adapters.base import Adapter
from prockeep.agents.adapters.claude_code import ClaudeCode
from prockeep.agents.adapters.codex import Codex
from prockeep.agents.adapters.gemini import Gemini
from prockeep.agents.adapters.opencode import OpenCode

ADAPTERS: dict[str, type[Adapter]] = {"claude-code": ClaudeCode, "codex": Codex, "gemini": Gemini, "opencode": OpenCode}
