
/**
 * @typedef {{title?: string, content?: string, excerpt?: string}} Texts
 * @typedef {{id: number, author: number, status: string, modified_gmt: string, preview_link: string, meta?: {footnotes?: string},
 *   title?: {raw: string}, content?: {raw: string}, excerpt?: {raw: string}}} Post
 */

// A space of no width, which WordPress counts as text and the block editor trims.
const mark = "\uFEFF";

/** @type {(post: Post) => Texts} */
const textsOf = (post) => ({ title: post.title?.raw, content: post.content?.raw, excerpt: post.excerpt?.raw });

/** @type {(post: Post, texts: Texts) => boolean} */
const holds = (post, texts) => JSON.stringify(textsOf(post)).replaceAll(mark, "") === JSON.stringify(texts).replaceAll(mark, "");

/**
 * Does what the block editor's Preview button does, with the person's WordPress cookie, and then puts the live texts back in
 * their autosave. WordPress previews nothing else, and REST cannot delete an autosave.
 * isOwn says that the changed texts belong in that autosave. warn is called if they may have stayed there.
 * @type {(site: string, route: string, changed: Texts, isOwn: boolean, warn: () => void) => Promise<string>}
 */
async function preview(site, route, changed, isOwn, warn) {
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
	if (own && isOwn && holds(own, wanted)) return page(own);
	if (own && own.modified_gmt >= post.modified_gmt && !holds(own, live) && !holds(own, wanted)) {
		throw new Error("You have unsaved work on this post in the editor, and a preview would replace it. Save the post first.");
	}
	/** @type {(texts: Texts, footnotes?: string) => Promise<Post>} */
	const save = (texts, footnotes) => rest(route + "/autosaves", { ...texts, meta: { footnotes } });
	// WordPress keeps the old autosave when a new one equals the post. So the footnotes are spelt otherwise or, on a type
	// that has none, one text gains the mark.
	/** @type {(shown?: Post) => Promise<void>} */
	const putBack = async (shown) => {
		/** @type {(autosave: Post) => boolean} */
		const stayed = (autosave) => Boolean(autosave.id) && !holds(autosave, live) && (!shown || holds(autosave, textsOf(shown)));
		if (!stayed(await save(live, footnotes ? footnotes + " " : "[]"))) return;
		const name = live.content === undefined ? "title" : "content";
		if (stayed(await save({ ...live, [name]: live[name] + mark }, footnotes))) warn();
	};
	let shown;
	try {
		shown = await save(wanted, footnotes);
		return await page(shown);
	} finally {
		await putBack(shown).catch(warn);
	}
}

for (const frame of all("#preview")) {
	const [status] = all("#preview-status"), { site = "", route = "", texts = "{}" } = frame.dataset;
	/** @type {(event: Event) => void} */
	const stay = (event) => event.preventDefault();
	addEventListener("beforeunload", stay);
	preview(site, route, JSON.parse(texts), "own" in frame.dataset, () => (all("#preview-left")[0].hidden = false)).then(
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
