/** Puts saved blocks back into each request, byte for byte and in the same place. It needs no worker. */

import type { ContextWithSystemEvent, SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Piece, PREFIX, type Projection, type Retraction } from "./protocol.ts";
import { isSound, stored, textOf, withdrawn } from "./stored.ts";

export type Message = ContextWithSystemEvent["messages"][number];

const REMOVED = "This reply quoted text that has since been removed. Ask again if it is still needed.";

export class Replay {
	projections: Projection[] = [];
	/** A prompt or a compaction that no request has carried yet. */
	private fresh = false;
	private worthAsking = false;
	/** Messages in a hook carry no entry id, and timestamps collide: a prompt is the nth with its timestamp. */
	private readonly prompts: { id: string; timestamp: number; omitted?: boolean }[] = [];
	private readonly replies = new Map<string, Piece & { removed?: boolean }>();

	/** Whether the next request may get a new block. Nothing waits until there is something to bring back. */
	get due(): boolean {
		return this.fresh && this.worthAsking;
	}

	add(entry: SessionEntry): void {
		const projection = stored<Projection>(entry, "projection");
		const message = entry.type === "message" ? entry.message : undefined;
		if (entry.type === "compaction" || stored(entry, "clearing")) this.projections = [];
		if (entry.type === "compaction" || stored(entry, "pin")) this.worthAsking = true;
		if (entry.type === "compaction" || message?.role === "user") this.fresh = true;
		if (projection || message?.role === "assistant") this.fresh = false;
		if (isSound(projection)) this.projections.push(projection);
		if (message?.role === "user") this.prompts.push({ id: entry.id, timestamp: message.timestamp });
		if (message?.role === "toolResult") {
			const sources = (message.details as { memorySources?: unknown } | undefined)?.memorySources;
			if (Array.isArray(sources))
				this.replies.set(keyOf(message), { sources, text: JSON.stringify(message.content) });
		}
		if (withdrawn(entry).length) this.withdraw(entry);
	}

	/** `messages` without those replies of our tools that quote removed text. */
	scrub(messages: Message[]): Message[] {
		return messages.map((message) => {
			const removed = message.role === "toolResult" && this.replies.get(keyOf(message))?.removed;
			return removed ? { ...message, content: [{ type: "text", text: REMOVED }] } : message;
		});
	}

	apply(messages: Message[]): Message[] {
		const result = this.scrub(messages);
		const placed = this.projections.map((it) => ({ it, at: this.place(messages, it.anchorId) }));
		for (const { it, at } of placed.sort((a, b) => a.at - b.at).reverse()) {
			const block = { customType: PREFIX + it.kind, content: textOf(it), timestamp: messages[at]?.timestamp ?? 0 };
			result.splice(at, 0, { role: "custom", display: false, ...block });
		}
		return result;
	}

	private withdraw(entry: SessionEntry): void {
		const [ids, quote] = [withdrawn(entry), stored<Retraction>(entry, "retraction")?.quote];
		const stays = ({ sources, text }: Piece) =>
			!sources.some((id) => ids.includes(id)) && !(quote && sources.length && text.includes(quote));
		const prompt = this.prompts.findLast(({ id }) => id === ids[0]);
		if (prompt && entry.type === "context_edit") prompt.omitted = !entry.replacement;
		for (const reply of this.replies.values()) reply.removed ||= !stays(reply);
		this.projections = this.projections
			.map((projection) => ({ ...projection, pieces: projection.pieces.filter(stays) }))
			.filter(({ kind, pieces }) => kind === "workingSet" || pieces.some((piece) => piece.sources.length));
	}

	private place(messages: Message[], anchorId: string): number {
		const nth = this.prompts.findLastIndex(({ id }) => id === anchorId);
		const anchor = this.prompts[nth];
		if (!anchor) {
			const summary = messages.findIndex((message) => message.role === "compactionSummary");
			return summary < 0 ? Number(messages[0]?.role === "system") : summary + 1;
		}
		const { timestamp } = anchor;
		let later = this.prompts.slice(nth).filter((it) => it.timestamp === timestamp && !it.omitted).length;
		const exact = messages.findLastIndex((it) => it.role === "user" && it.timestamp === timestamp && --later === 0);
		if (exact >= 0) return exact;
		// The prompt was edited out, or another extension rewrote it. Never split a tool call from its result.
		const next = messages.findIndex((it) => ["user", "assistant"].includes(it.role) && it.timestamp >= timestamp);
		const lastPrompt = messages.findLastIndex((it) => it.role === "user");
		return [next, lastPrompt, messages.length].find((at) => at >= 0) as number;
	}
}

/** Some providers use one call id again and again. */
const keyOf = (reply: { toolCallId: string; timestamp: number }) => `${reply.toolCallId} ${reply.timestamp}`;
