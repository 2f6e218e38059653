/**
 * Puts saved additions back into each request, byte for byte and in the same place. That needs no worker, unless
 * something was removed since one was made: then it goes out as the worker has reviewed it, or not at all.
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
	private reviewed = { under: "", texts: new Map<string, string>() };

	add(entry: SessionEntry): void {
		const { id } = entry;
		const { removals } = this;
		const data = stored<Projection>(entry, "projection");
		const message = entry.type === "message" ? entry.message : undefined;
		this.places.add(entry);
		if (entry.type === "compaction" || stored(entry, "clearing")) this.projections = [];
		if (entry.type === "compaction" || stored(entry, "pin")) this.hasPast = true;
		if (entry.type === "compaction" || message?.role === "user") this.fresh = "prompt";
		if (data || message?.role === "assistant") this.fresh = undefined;
		if (isSound(data))
			this.projections.push({ id, removals, revision: data.revision, provider: data.provider, data });
		if (message?.role === "toolResult") {
			this.fresh ??= "result";
			const { revision, provider } = (message.details ?? {}) as Terms;
			// A script's output does not say under which terms it was made.
			const scripted = message.nestedCalls?.calls?.some((call) => TOOLS.includes(call.name));
			if (scripted) this.replies.set(keyOf(message), { id, removals: -1 });
			if (TOOLS.includes(message.toolName)) this.replies.set(keyOf(message), { id, removals, revision, provider });
		}
		if (removes(entry)) this.removals++;
	}

	/** The ids of the additions, and of our replies among `messages`, that need a review. */
	unreviewed(messages: Message[], terms: Terms): string[] {
		const saved = [...this.projections, ...messages.flatMap((message) => this.replyIn(message) ?? [])];
		return saved.filter((it) => !this.stands(it, terms) && !this.textsUnder(terms).has(it.id)).map(({ id }) => id);
	}

	async review(messages: Message[], terms: Terms, ask: (entryIds: string[]) => Promise<string[]>): Promise<void> {
		const [ids, texts] = [this.unreviewed(messages, terms), this.textsUnder(terms)];
		for (const [nth, text] of (ids.length ? await ask(ids) : []).entries()) texts.set(ids[nth] ?? "", text);
	}

	/** `messages` without those replies of our tools that quote removed text. */
	scrub(messages: Message[], terms: Terms): Message[] {
		return messages.map((message) => {
			const reply = this.replyIn(message);
			const removed = reply && !this.stands(reply, terms) && !this.textsUnder(terms).get(reply.id);
			return removed && message.role === "toolResult"
				? { ...message, content: [{ type: "text", text: REMOVED }] }
				: message;
		});
	}

	apply(messages: Message[], terms: Terms): Message[] {
		const additions = this.projections.map((it) => ({
			...this.places.find(messages, it.data.anchorId),
			text: this.stands(it, terms) ? textOf(it.data) : (this.textsUnder(terms).get(it.id) ?? ""),
		}));
		return attach(
			this.scrub(messages, terms),
			additions.filter(({ text }) => text),
		);
	}

	private replyIn(message: Message): Saved | undefined {
		return this.replies.size && message.role === "toolResult" ? this.replies.get(keyOf(message)) : undefined;
	}

	private stands({ removals, revision = 0, provider }: Saved, now: Terms): boolean {
		return removals === this.removals && revision === (now.revision ?? 0) && (!provider || provider === now.provider);
	}

	private textsUnder({ revision, provider }: Terms): Map<string, string> {
		const under = `${this.removals} ${revision} ${provider}`;
		if (under !== this.reviewed.under) this.reviewed = { under, texts: new Map() };
		return this.reviewed.texts;
	}
}
