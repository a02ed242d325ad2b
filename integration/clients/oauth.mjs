// Usage: oauth.mjs v1|v2 URL REDIRECT_URI
// Signs in with an official TypeScript client. It prints the URL to approve, reads the query that the browser came
// back with, lists the tools, refreshes, and prints what it got.
import { text } from "node:stream/consumers";

const [which, url, redirectUrl] = process.argv.slice(2);

const { Client, StreamableHTTPClientTransport, UnauthorizedError } = which === "v1"
  ? {
    ...await import("@modelcontextprotocol/sdk/client/index.js"),
    ...await import("@modelcontextprotocol/sdk/client/streamableHttp.js"),
    ...await import("@modelcontextprotocol/sdk/client/auth.js"),
  }
  : await import("@modelcontextprotocol/client");

// It starts with what a site that has lost its store once gave it, so it must register again.
const kept = { client: { client_id: "dcr_forgotten" }, tokens: { token_type: "Bearer", access_token: "lapsed", refresh_token: "forgotten" } };
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: `TypeScript ${which}`, redirect_uris: [redirectUrl], token_endpoint_auth_method: "client_secret_basic" },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => { kept.client = client; },
  tokens: () => kept.tokens,
  saveTokens: (tokens) => { kept.tokens = tokens; },
  invalidateCredentials: (what) => {
    for (const name of what === "all" ? Object.keys(kept) : [what]) delete kept[name];
  },
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => { kept.verifier = verifier; },
  redirectToAuthorization: (address) => console.log(String(address)),
};
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () => new Client({ name: "test", version: "1" });

const first = newTransport();
await newClient().connect(first).catch((error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});
const back = new URLSearchParams((await text(process.stdin)).trim());
await first.finishAuth(which === "v1" ? back.get("code") : back);

const client = newClient();
await client.connect(newTransport());
const before = kept.tokens.refresh_token;
kept.tokens.access_token = "lapsed";
const { tools } = await client.listTools();
console.log(JSON.stringify({ scope: kept.tokens.scope, refreshed: kept.tokens.refresh_token !== before, tools: tools.map((tool) => tool.name) }));
await client.close();
