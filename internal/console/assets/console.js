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

// A second click would send the form again, and its answer would hide that of the first.
for (const form of all("form[method=post]")) {
	let sent = -Infinity;
	form.addEventListener("submit", (event) => {
		if (event.timeStamp - sent < 3000) event.preventDefault();
		else sent = event.timeStamp;
	});
}

// Picking a client stays on the page, because a new token is on no other.
for (const link of all("[data-pick]")) {
	link.addEventListener("click", (event) => {
		event.preventDefault();
		const client = link.dataset.pick ?? "";
		for (const other of all("[data-pick]")) other.ariaCurrent = other === link ? "true" : null;
		for (const part of all("[data-clients]")) part.hidden = !part.dataset.clients?.split(" ").includes(client);
		for (const field of all("input[name=client]")) field.setAttribute("value", client);
		history.replaceState(null, "", link.getAttribute("href"));
	});
}

/**
 * @typedef {{protocolVersion?: string, tools?: {name: string}[], isError?: boolean, content?: {text: string}[]}} Result
 * @typedef {{status: number, result?: Result, error?: {message: string, data?: {reason?: string}}}} Reply
 */

/** @type {(endpoint: string, token: string, method: string, params: object) => Promise<Reply>} */
async function send(endpoint, token, method, params) {
	const headers = new Headers({ "Content-Type": "application/json", Accept: "application/json" });
	if (token) headers.set("Authorization", "Bearer " + token);
	const response = await fetch(endpoint, {
		method: "POST", headers, credentials: "omit", signal: AbortSignal.timeout(60_000),
		body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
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
		async () => token && `It speaks MCP ${resultOf(await send(endpoint, token, "initialize", hello)).protocolVersion}.`,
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

for (const form of all("#test")) {
	form.addEventListener("submit", async (event) => {
		event.preventDefault();
		const rows = all(".checks li"), notes = all(".checks span");
		const token = /** @type {HTMLInputElement} */ (all("#test-token")[0]).value.trim().replace(/^Bearer\s+/i, "");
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
