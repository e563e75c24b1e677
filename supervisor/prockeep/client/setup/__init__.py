"""`setup`: adding the MCP server and its hook to an agent's configuration."""
