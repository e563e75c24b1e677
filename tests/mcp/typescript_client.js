// Usage: node typescript_client.js VERSION [URL TOKEN]. Prints what the TypeScript SDK got from prockeep.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [version, url, token] = process.argv.slice(2);
const options = version === "newest" ? { versionNegotiation: { mode: "auto" } } : { supportedProtocolVersions: [version] };
const client = new Client({ name: "test", version: "1" }, options);
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
    : new StdioClientTransport({ command: "prockeep", args: ["mcp"], env: process.env }),
);
const { tools } = await client.listTools();
const { structuredContent } = await client.callTool({ name: "run", arguments: { command: "echo hi" } });
console.log(JSON.stringify([client.getNegotiatedProtocolVersion(), tools.length, structuredContent.output]));
await client.close();
