// Usage: oauth-again.mjs v1|v2 URL REDIRECT_URI CLIENT_ID TOKENS_AS_JSON
// Connects with an official TypeScript client that holds tokens, and prints the URL at which it asks its user to sign in.
const [which, url, redirectUrl, client_id, held] = process.argv.slice(2);

const { Client, StreamableHTTPClientTransport } = which === "v1"
  ? { ...await import("@modelcontextprotocol/sdk/client/index.js"), ...await import("@modelcontextprotocol/sdk/client/streamableHttp.js") }
  : await import("@modelcontextprotocol/client");

let tokens = JSON.parse(held);
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl] },
  clientInformation: () => ({ client_id }),
  tokens: () => tokens,
  saveTokens: (next) => { tokens = next; },
  invalidateCredentials: () => { tokens = undefined; },
  saveCodeVerifier: () => {},
  redirectToAuthorization: (address) => console.log(String(address)),
};
const client = new Client({ name: "test", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { authProvider })).catch((error) => console.log(String(error)));
console.log(tokens ? "tokens kept" : "tokens discarded");
await client.close();
