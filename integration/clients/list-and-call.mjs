// Usage: list-and-call.mjs v1|v2|v2-modern URL TOKEN
// Lists the tools and reads post 1 with an official TypeScript client, and prints what it got.
const [which, url, token] = process.argv.slice(2);

const { Client, StreamableHTTPClientTransport } = which === "v1"
  ? {
    ...await import("@modelcontextprotocol/sdk/client/index.js"),
    ...await import("@modelcontextprotocol/sdk/client/streamableHttp.js"),
  }
  : await import("@modelcontextprotocol/client");

const client = new Client({ name: "test", version: "1" }, which === "v2-modern" ? { versionNegotiation: { mode: "auto" } } : {});
const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } });
const errors = [];
client.onerror = (error) => errors.push(String(error));

await client.connect(transport);
const { tools } = await client.listTools();
const post = await client.callTool({ name: "get_post", arguments: { id: 1 } });
const refusal = await client.callTool({ name: "get_post", arguments: { id: "first" } });
console.log(JSON.stringify({ version: transport.protocolVersion, tools: tools.map((tool) => tool.name), post, refusal, errors }));
await client.close();
