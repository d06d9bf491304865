// Calls an MCP server with the official client. Usage: node mcp_client.mjs CALLS COMMAND [ARGUMENT...]
// CALLS is a JSON list of [tool, arguments]. Prints the server's tools and each call's result.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [callsJson, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "belay-tests", version: "1.0.0" });
await client.connect(new StdioClientTransport({ command, args }));

const { tools } = await client.listTools();
const results = [];
for (const [name, input] of JSON.parse(callsJson)) {
  results.push(await client.callTool({ name, arguments: input }).catch((error) => ({ refused: error.message })));
}
await client.close();
console.log(JSON.stringify({ tools, results }));
