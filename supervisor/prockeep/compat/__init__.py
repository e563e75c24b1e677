"""Drop-ins for exec-mcp, MCP Process Manager, exec-json and the PTY server. Their strings are contracts."""
