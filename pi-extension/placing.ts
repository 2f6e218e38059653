/** Where an addition goes in a request. It joins a user message where there is one, since some models refuse two in a row. */

import type { ContextWithSystemEvent, SessionEntry } from "@earendil-works/pi-coding-agent";
import { PREFIX } from "./protocol.ts";

export type Message = ContextWithSystemEvent["messages"][number];

/** Just before the message at `at`, or with `trailing`, at the end of the one before that. */
interface Place {
	at: number;
	trailing?: boolean;
}

/** Some providers use one call id again and again. */
export const keyOf = (result: { toolCallId: string; timestamp: number }) => `${result.toolCallId} ${result.timestamp}`;

/** Messages in a hook carry no entry id, and timestamps collide: a prompt is the nth with its timestamp. */
export class Places {
	private readonly prompts: { id: string; timestamp: number; omitted?: boolean }[] = [];
	private readonly results = new Map<string, { toolCallId: string; timestamp: number }>();

	add(entry: SessionEntry): void {
		const message = entry.type === "message" ? entry.message : undefined;
		if (message?.role === "user") this.prompts.push({ id: entry.id, timestamp: message.timestamp });
		if (message?.role === "toolResult") this.results.set(entry.id, message);
		const edited = entry.type === "context_edit" && this.prompts.findLast(({ id }) => id === entry.targetId);
		if (edited) edited.omitted = !entry.replacement;
	}

	find(messages: Message[], anchorId: string): Place {
		const result = this.results.get(anchorId);
		if (result) {
			const { toolCallId, timestamp } = result;
			let at = messages.findLastIndex(
				(it) => it.timestamp === timestamp && it.role === "toolResult" && it.toolCallId === toolCallId,
			);
			while (messages[at]?.role === "toolResult") at++;
			return at < 0 ? near(messages, timestamp) : { at };
		}
		const nth = this.prompts.findLastIndex(({ id }) => id === anchorId);
		const anchor = this.prompts[nth];
		if (!anchor) {
			const summary = messages.findIndex((message) => message.role === "compactionSummary");
			return summary < 0 ? { at: Number(messages[0]?.role === "system") } : { at: summary + 1, trailing: true };
		}
		const { timestamp } = anchor;
		let later = this.prompts.slice(nth).filter((it) => it.timestamp === timestamp && !it.omitted).length;
		const at = messages.findLastIndex((it) => it.role === "user" && it.timestamp === timestamp && --later === 0);
		return at < 0 ? near(messages, timestamp) : { at };
	}
}

/** The anchor was edited out, or another extension rewrote it. Never split a tool call from its result. */
function near(messages: Message[], timestamp: number): Place {
	const next = messages.findIndex((it) => ["user", "assistant"].includes(it.role) && it.timestamp >= timestamp);
	const lastPrompt = messages.findLastIndex((it) => it.role === "user");
	return { at: [next, lastPrompt, messages.length].find((at) => at >= 0) as number };
}

export function attach(messages: Message[], additions: (Place & { text: string })[]): Message[] {
	const result = [...messages];
	const groups = Map.groupBy(additions, ({ at, trailing }) => 2 * at + Number(!trailing));
	for (const [, group] of [...groups].sort(([a], [b]) => b - a)) {
		const [{ at, trailing }, texts] = [group[0] as Place, group.map(({ text }) => text)];
		let following = at;
		while (isDropped(result[following])) following++;
		const [next, previous] = [!trailing && joined(result[following], texts, []), joined(result[at - 1], [], texts)];
		if (next) result[following] = next;
		else if (previous) result[at - 1] = previous;
		else {
			const timestamp = result[at - 1]?.timestamp ?? 0;
			result.splice(at, 0, {
				role: "custom",
				customType: `${PREFIX}projection`,
				display: false,
				content: parts(texts),
				timestamp,
			});
		}
	}
	return result;
}

/** Pi sends no reply that failed, was aborted or is empty, and mostly moves system messages to the front. */
const isDropped = (message?: Message) =>
	message?.role === "system" ||
	(message?.role === "assistant" && (["error", "aborted"].includes(message.stopReason) || !message.content.length));

const parts = (texts: string[]) => texts.map((text) => ({ type: "text" as const, text }));

/** `message` with more text, if it goes out as the user's. */
function joined(message: Message | undefined, before: string[], after: string[]): Message | undefined {
	if (message?.role === "compactionSummary" || message?.role === "branchSummary")
		return { ...message, summary: [...before, message.summary, ...after].join("\n\n") };
	if (message?.role !== "user" && message?.role !== "custom") return undefined;
	const own = typeof message.content === "string" ? parts([message.content]) : message.content;
	return { ...message, content: [...parts(before), ...own, ...parts(after)] };
}
