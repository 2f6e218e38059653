/** Puts saved blocks back into each request, byte for byte and in the same place. It needs no worker. */

import type { ContextWithSystemEvent, SessionEntry } from "@earendil-works/pi-coding-agent";
import { PREFIX, type Projection } from "./protocol.ts";

type Message = ContextWithSystemEvent["messages"][number];

const MAX_BLOCK_CHARS = 4000;
const REMOVED = "This reply quoted text that has since been removed. Ask again if it is still needed.";

export const textOf = (projection: Projection): string => projection.pieces.map((piece) => piece.text).join("");

export function isSound(projection: Projection | undefined): projection is Projection {
	const pieces = projection?.pieces;
	const shaped =
		Array.isArray(pieces) && pieces.every((it) => typeof it?.text === "string" && Array.isArray(it.sources));
	return shaped && !!projection && textOf(projection).length > 0 && textOf(projection).length <= MAX_BLOCK_CHARS;
}

export class Replay {
	/** A prompt or a compaction that no request has carried yet. */
	private fresh = false;
	private worthAsking = false;
	private projections: Projection[] = [];
	/** Messages in a hook carry no entry id, and timestamps collide: a prompt is the nth with its timestamp. */
	private readonly timestamps = new Map<string, number>();
	private readonly twins = new Map<number, string[]>();
	private readonly omitted = new Set<string>();
	private readonly replies = new Map<string, { sources: string[]; removed?: boolean }>();

	/** Whether the next request may get a new block. Nothing waits until there is something to bring back. */
	get due(): boolean {
		return this.fresh && this.worthAsking;
	}

	add(entry: SessionEntry, withdrawn: string[], projection: Projection | undefined, pin: boolean): void {
		if (entry.type === "compaction") [this.projections, this.fresh] = [[], true];
		this.worthAsking ||= pin || entry.type === "compaction";
		if (isSound(projection)) [this.projections, this.fresh] = [[...this.projections, projection], false];
		if (entry.type === "context_edit") this.omitted[entry.replacement ? "delete" : "add"](entry.targetId);
		if (withdrawn.length) this.withdraw((sources) => sources.some((id) => withdrawn.includes(id)));
		const message = entry.type === "message" ? entry.message : undefined;
		if (message?.role === "user" || message?.role === "assistant") this.fresh = message.role === "user";
		if (message?.role === "user") {
			this.timestamps.set(entry.id, message.timestamp);
			this.twins
				.set(message.timestamp, this.twins.get(message.timestamp) ?? [])
				.get(message.timestamp)
				?.push(entry.id);
		}
		if (message?.role === "toolResult") {
			const sources = (message.details as { memorySources?: unknown } | undefined)?.memorySources;
			if (Array.isArray(sources)) this.replies.set(message.toolCallId, { sources });
		}
	}

	/** `messages` without our tools' replies that quote removed text, and with the blocks if they are wanted. */
	apply(messages: Message[], withBlocks: boolean): Message[] {
		const result = messages.map((message): Message => {
			const removed = message.role === "toolResult" && this.replies.get(message.toolCallId)?.removed;
			return removed ? { ...message, content: [{ type: "text", text: REMOVED }] } : message;
		});
		const placed = (withBlocks ? this.projections : []).map((it) => ({ it, at: this.place(messages, it.anchorId) }));
		for (const { it, at } of placed.sort((a, b) => a.at - b.at).reverse()) {
			const timestamp = messages[at]?.timestamp ?? 0;
			result.splice(at, 0, {
				role: "custom",
				customType: PREFIX + it.kind,
				content: textOf(it),
				display: false,
				timestamp,
			});
		}
		return result;
	}

	private withdraw(touches: (sources: string[]) => boolean): void {
		for (const reply of this.replies.values()) reply.removed ||= touches(reply.sources);
		this.projections = this.projections
			.map((projection) => ({ ...projection, pieces: projection.pieces.filter((piece) => !touches(piece.sources)) }))
			.filter(({ kind, pieces }) => kind === "workingSet" || pieces.some((piece) => piece.sources.length));
	}

	private place(messages: Message[], anchorId: string): number {
		const timestamp = this.timestamps.get(anchorId) ?? 0;
		if (!this.timestamps.has(anchorId)) {
			const summary = messages.findIndex((message) => message.role === "compactionSummary");
			return summary < 0 ? Number(messages[0]?.role === "system") : summary + 1;
		}
		const twins = this.twins.get(this.timestamps.get(anchorId) as number) ?? [];
		let later = twins.slice(twins.indexOf(anchorId)).filter((id) => !this.omitted.has(id)).length;
		const exact = messages.findLastIndex(
			(it) => it.role === "user" && (it.timestamp ?? 0) === timestamp && --later === 0,
		);
		if (exact >= 0) return exact;
		// The prompt was edited out, or another extension rewrote it. Never split a tool call from its result.
		const next = messages.findIndex(
			(it) => (it.role === "user" || it.role === "assistant") && it.timestamp >= timestamp,
		);
		const lastPrompt = messages.findLastIndex((it) => it.role === "user");
		return [next, lastPrompt, messages.length].find((at) => at >= 0) as number;
	}
}
