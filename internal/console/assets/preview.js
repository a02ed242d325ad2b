
/**
 * @typedef {{title?: string, content?: string, excerpt?: string}} Texts
 * @typedef {{id: number, author: number, status: string, modified_gmt: string, preview_link: string, meta?: {footnotes?: string},
 *   title?: {raw: string}, content?: {raw: string}, excerpt?: {raw: string}}} Post
 */

/** @type {(post: Post) => Texts} */
const textsOf = (post) => ({ title: post.title?.raw, content: post.content?.raw, excerpt: post.excerpt?.raw });

/** @type {(post: Post, texts: Texts) => boolean} */
const holds = (post, texts) => JSON.stringify(textsOf(post)) === JSON.stringify(texts);

/**
 * Does what the block editor's Preview button does, with the person's WordPress cookie, and then puts the live texts back in
 * their autosave. WordPress previews nothing else, and REST cannot delete an autosave.
 * @type {(site: string, route: string, changed: Texts) => Promise<string>}
 */
async function preview(site, route, changed) {
	const answer = await fetch(site + "/wp-admin/admin-ajax.php?action=rest-nonce");
	if (!answer.ok) throw new Error("Log in to WordPress in this browser, and then load this page again.");
	const headers = { "X-WP-Nonce": (await answer.text()).trim(), "Content-Type": "application/json" };
	/** @type {<T>(route: string, body?: object) => Promise<T>} */
	const rest = async (route, body) => {
		const response = await fetch(`${site}/index.php?rest_route=${route}&context=edit`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
		const value = await response.json();
		if (!response.ok && value.code !== "rest_autosave_no_changes") throw new Error("WordPress says: " + value.message);
		return value;
	};
	/** @type {(autosave: Post) => Promise<string>} */
	const page = async (autosave) => {
		const response = await fetch(autosave.preview_link);
		if (!response.ok) throw new Error(`WordPress answered with HTTP ${response.status}.`);
		return response.text();
	};

	/** @type {[Post, Post[], Post]} */
	const [me, autosaves, post] = [await rest("/wp/v2/users/me"), await rest(route + "/autosaves"), await rest(route)];
	if (["draft", "pending", "auto-draft", "trash"].includes(post.status)) throw new Error("WordPress would save it over the post, which is not published.");
	const live = textsOf(post), wanted = { ...live, ...changed }, footnotes = post.meta?.footnotes;
	const own = autosaves.find((autosave) => autosave.author === me.id);
	if (own && holds(own, wanted)) return page(own);
	if (own && own.modified_gmt >= post.modified_gmt && !holds(own, live)) {
		throw new Error("You have unsaved work on this post in the editor, and a preview would replace it. Save the post first.");
	}
	try {
		return await page(await rest(route + "/autosaves", { ...wanted, meta: { footnotes } }));
	} finally {
		// WordPress keeps the old autosave when a new one equals the post, so the footnotes are spelt otherwise.
		await rest(route + "/autosaves", { ...live, meta: { footnotes: footnotes ? footnotes + " " : "[]" } });
	}
}

for (const frame of all("#preview")) {
	const [status] = all("#preview-status"), { site = "", route = "", texts = "{}" } = frame.dataset;
	/** @type {(event: Event) => void} */
	const stay = (event) => event.preventDefault();
	addEventListener("beforeunload", stay);
	preview(site, route, JSON.parse(texts)).then(
		(html) => {
			frame.setAttribute("srcdoc", html);
			[frame.hidden, status.hidden] = [false, true];
		},
		(error) => {
			status.classList.add("warn");
			status.textContent = "There is no preview. " + error.message;
		},
	).finally(() => removeEventListener("beforeunload", stay));
}
