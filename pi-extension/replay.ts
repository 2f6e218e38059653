/**
 * Puts saved additions back into each request, byte for byte and in the same place. That needs no worker, unless
 * something was removed since one was made: then it stays out until the worker has reviewed it. Reviews are saved too.
 */

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { attach, keyOf, type Message, Places } from "./placing.ts";
import type { Projection } from "./protocol.ts";
import { isSound, removes, stored, textOf } from "./stored.ts";
import { TOOLS } from "./tools.ts";

const REMOVED = "This reply quoted text that has since been removed. Ask again if it is still needed.";

/** What decides which text may be shown: the revision of the project's file, and who reads. */
export interface Terms {
	revision?: number;
	provider?: string;
}

/** By entry, the text that is left; null where nothing changed. */
type Texts = Record<string, string | null>;

export interface Review extends Terms {
	texts: Texts;
}

interface Saved extends Terms {
	id: string;
	/** How many the branch had before it. */
	removals: number;
}

export class Replay {
	projections: (Saved & { data: Projection })[] = [];
	/** What no request has carried yet. */
	fresh?: "prompt" | "result";
	/** Whether the branch itself has something to bring back. */
	hasPast = false;
	private removals = 0;
	private readonly places = new Places();
	private readonly replies = new Map<string, Saved>();
	/** For each of our entries, how many removals the branch had before it. */
	private readonly removalsAt = new Map<string, number>();
	private reviewed = { under: "", texts: new Map<string, string | null>() };

	add(entry: SessionEntry): void {
		const { id } = entry;
		const { removals } = this;
		const data = stored<Projection>(entry, "projection");
		const message = entry.type === "message" ? entry.message : undefined;
		this.places.add(entry);
		if (entry.type === "custom") this.removalsAt.set(id, removals);
		if (entry.type === "compaction" || stored(entry, "clearing")) this.projections = [];
		if (entry.type === "compaction" || stored(entry, "pin")) this.hasPast = true;
		if (entry.type === "compaction" || message?.role === "user") this.fresh = "prompt";
		if (data || message?.role === "assistant") this.fresh = undefined;
		if (isSound(data))
			this.projections.push({ id, removals, revision: data.revision, provider: data.provider, data });
		if (message?.role === "toolResult") {
			this.fresh ??= "result";
			const { memorySources, revision, provider } = (message.details ?? {}) as Terms & { memorySources?: unknown };
			// With no sources saved, nothing says under which terms a script's output was made.
			const known = (TOOLS.includes(message.toolName) && !message.isError) || memorySources;
			if (known || message.nestedCalls?.calls?.some((call) => TOOLS.includes(call.name)))
				this.replies.set(keyOf(message), { id, removals: known ? removals : -1, revision, provider });
		}
		const review = stored<Review>(entry, "review");
		if (review) this.accept(review);
		if (removes(entry)) this.removals++;
	}

	/** The ids of the additions, and of our replies among `messages`, that need a review. */
	unreviewed(messages: Message[], terms: Terms): string[] {
		const saved = [...this.projections, ...messages.flatMap((message) => this.replyIn(message) ?? [])];
		return saved.filter((it) => !this.stands(it, terms) && !this.textsUnder(terms).has(it.id)).map(({ id }) => id);
	}

	/** Asks for the reviews that are due. Returns them to be saved, unless more was removed meanwhile. */
	async review(
		messages: Message[],
		terms: Terms,
		ask: (ids: string[]) => Promise<string[]>,
	): Promise<Review | undefined> {
		const [ids, { removals }] = [this.unreviewed(messages, terms), this];
		if (!ids.length) return undefined;
		const left = await ask(ids);
		if (removals !== this.removals) return undefined;
		const sent = new Map(this.projections.map(({ id, data }) => [id, textOf(data)]));
		const texts = ids.map((id, nth) => [
			id,
			left[nth] && left[nth] === (sent.get(id) ?? left[nth]) ? null : (left[nth] ?? ""),
		]);
		const review = { ...terms, texts: Object.fromEntries(texts) };
		this.accept(review);
		return review;
	}

	/** `messages` without those replies of our tools that quote removed text. */
	scrub(messages: Message[], terms: Terms): Message[] {
		return messages.map((message) => {
			const reply = this.replyIn(message);
			const removed = reply && this.left(reply, terms) !== null;
			return removed && message.role === "toolResult"
				? { ...message, content: [{ type: "text", text: REMOVED }] }
				: message;
		});
	}

	apply(messages: Message[], terms: Terms): Message[] {
		const additions = this.projections.map((it) => ({
			...this.places.find(messages, it.data.anchorId),
			text: this.left(it, terms) ?? textOf(it.data),
		}));
		return attach(
			this.scrub(messages, terms),
			additions.filter(({ text }) => text),
		);
	}

	/** Whether nothing was removed on the branch after this entry of ours. */
	isUntouched(id: string): boolean {
		return this.removalsAt.get(id) === this.removals;
	}

	/** What the user may see of an addition: no provider limits that. Empty while it lacks a review that is due. */
	shown(id: string, data: Projection, terms: Terms): string {
		const saved = { id, removals: this.removalsAt.get(id) ?? -1, revision: data.revision };
		if (this.stands(saved, terms)) return textOf(data);
		// Drawing under other terms, as while the user cycles through models, must not drop the reviews.
		const left = this.reviewed.under === this.under(terms) ? this.reviewed.texts.get(id) : undefined;
		return left === null ? textOf(data) : (left ?? "");
	}

	private accept(review: Review): void {
		const texts = this.textsUnder(review);
		for (const [id, text] of Object.entries(review.texts ?? {}))
			if (text === null || typeof text === "string") texts.set(id, text);
	}

	/** Null if all of it may be sent. */
	private left(saved: Saved, terms: Terms): string | null {
		const text = this.stands(saved, terms) ? null : this.textsUnder(terms).get(saved.id);
		return text === undefined ? "" : text;
	}

	private replyIn(message: Message): Saved | undefined {
		return this.replies.size && message.role === "toolResult" ? this.replies.get(keyOf(message)) : undefined;
	}

	private stands({ removals, revision = 0, provider }: Saved, now: Terms): boolean {
		return removals === this.removals && revision === (now.revision ?? 0) && (!provider || provider === now.provider);
	}

	private under({ revision, provider }: Terms): string {
		return `${this.removals} ${revision} ${provider}`;
	}

	private textsUnder(terms: Terms): Map<string, string | null> {
		const under = this.under(terms);
		if (under !== this.reviewed.under) this.reviewed = { under, texts: new Map() };
		return this.reviewed.texts;
	}
}
