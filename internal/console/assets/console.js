// @ts-check
"use strict";

/** @type {(selector: string) => HTMLElement[]} */
const all = (selector) => [...document.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);

for (const button of all("[data-copy]")) {
	button.addEventListener("click", async () => {
		const source = /** @type {HTMLElement} */ (button.previousElementSibling);
		try {
			await navigator.clipboard.writeText(source.textContent ?? "");
			button.textContent = "Copied";
		} catch {
			// Over plain HTTP a page has no clipboard.
			getSelection()?.selectAllChildren(source);
			button.textContent = "Selected";
		}
		setTimeout(() => (button.textContent = "Copy"), 2000);
	});
}

const localTime = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" });
for (const time of all("time.local")) {
	time.title = time.textContent ?? "";
	time.textContent = localTime.format(new Date(time.getAttribute("datetime") ?? ""));
}

// Browsers from before 2026 may not know commandfor.
for (const button of all("[command=show-modal]")) {
	button.addEventListener("click", () => /** @type {HTMLDialogElement} */ (document.getElementById(button.getAttribute("commandfor") ?? "")).showModal());
}

/**
 * @typedef {{protocolVersion?: string, tools?: {name: string}[], isError?: boolean, content?: {text: string}[]}} Result
 * @typedef {{status: number, result?: Result, error?: {message: string, data?: {reason?: string}}}} Reply
 */

/** @type {(endpoint: string, token: string, method: string, params: object) => Promise<Reply>} */
async function send(endpoint, token, method, params) {
	const headers = new Headers({ "Content-Type": "application/json", Accept: "application/json" });
	if (/[^!-~]/.test(token)) throw new Error("This is not a token: it holds a space or a character that no token has. Copy it again.");
	if (token) headers.set("Authorization", "Bearer " + token);
	// Otherwise WordPress's word on the token may be a minute old.
	if (method === "ping") headers.set("Cache-Control", "no-cache");
	const response = await fetch(endpoint, {
		method: "POST", headers, credentials: "omit", signal: AbortSignal.timeout(60_000),
		body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
	}).catch(() => {
		throw new Error("This browser got no answer from the endpoint. Check the network, and any firewall in between.");
	});
	const body = await response.json().catch(() => null);
	if (!body?.jsonrpc) throw new Error(`Something in front of the gateway answered with HTTP ${response.status}. Check firewalls and caches.`);
	return { ...body, status: response.status };
}

/** @type {(reply: Reply) => Result} */
function resultOf({ result, error }) {
	if (error?.data?.reason === "no_credential") throw new Error("The token did not arrive: a server in front of the gateway drops the Authorization header.");
	if (!result) throw new Error(error?.message);
	if (result.isError) throw new Error(JSON.parse(result.content?.[0].text ?? "{}").error);
	return result;
}

/**
 * Each check gives what it found, or throws why it failed. One that gives nothing cannot be run.
 * @type {(endpoint: string, token: string) => (() => Promise<string>)[]}
 */
function checks(endpoint, token) {
	const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "console", version: "1" } };
	let offered = false;
	return [
		async () => {
			const reply = await send(endpoint, "", "initialize", hello);
			if (reply.status !== 401) resultOf(reply);
			return "It asks for a credential, as it should.";
		},
		async () => {
			if (!token) return "";
			const { protocolVersion } = resultOf(await send(endpoint, token, "initialize", hello));
			resultOf(await send(endpoint, token, "ping", {}));
			return `WordPress takes it, and the endpoint speaks MCP ${protocolVersion}.`;
		},
		async () => {
			const tools = resultOf(await send(endpoint, token, "tools/list", {})).tools ?? [];
			if (tools.length === 0) throw new Error("This token has no tool from this address.");
			offered = tools.some((tool) => tool.name === "list_posts");
			return `This token has ${tools.length} from this address.`;
		},
		async () => {
			if (!offered) return "";
			resultOf(await send(endpoint, token, "tools/call", { name: "list_posts", arguments: { per_page: 1 } }));
			return "It listed a post. The connection works.";
		},
	];
}

/**
 * Takes away what comes along from a chat, a document or a configuration: quotes, invisible characters and the header's words.
 * @type {(pasted: string) => string}
 */
const tokenIn = (pasted) => pasted.replace(/[\p{Quotation_Mark}\p{Cf}`]/gu, "").trim().replace(/^(Authorization:\s*)?Bearer\s+|[.,;]$/gi, "");

for (const form of all("#test")) {
	form.addEventListener("submit", async (event) => {
		event.preventDefault();
		const rows = all(".checks li"), notes = all(".checks span");
		const token = tokenIn(/** @type {HTMLInputElement} */ (all("#test-token")[0]).value);
		for (const row of rows) delete row.dataset.state;
		for (const note of notes) note.textContent = "";
		for (const [i, check] of checks(form.dataset.endpoint ?? "", token).entries()) {
			rows[i].dataset.state = "running";
			try {
				const found = await check();
				rows[i].dataset.state = found ? "passed" : "skipped";
				notes[i].textContent = found || (token ? "Not tried, since this token does not have list_posts." : "Not tried without a token.");
				if (!found) return;
			} catch (error) {
				rows[i].dataset.state = "failed";
				notes[i].textContent = error instanceof Error ? error.message : String(error);
				return;
			}
		}
	});
}
