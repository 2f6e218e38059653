/** pi-session-memory: forwards Pi's events to the memory of the current session. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { registerCommand } from "./commands.ts";
import { Memory } from "./memory.ts";
import { registerSetup } from "./setup.ts";
import { registerTools } from "./tools.ts";
import { registerRenderers } from "./transcript.ts";

export default function sessionMemory(pi: ExtensionAPI): void {
	let memory: Memory | undefined;
	const current = (): Memory => {
		if (!memory) throw new Error("session memory has not started");
		return memory;
	};

	pi.on("session_start", (_event, ctx) => {
		memory ??= new Memory(pi, ctx);
		memory.catchUp();
		memory.refresh();
	});
	pi.on("session_shutdown", async ({ targetSessionFile }, ctx) => {
		// To resume the same session, Pi has read its file already, and would not know a later entry.
		await memory?.close(!targetSessionFile || targetSessionFile !== ctx.sessionManager.getSessionFile());
		memory = undefined;
	});
	pi.on("turn_start", () => memory?.lookAhead());
	pi.on("context_with_system", async ({ messages }) => memory && { messages: await memory.extend(messages) });
	// Not turn_end: any handler for it makes Pi rebuild the whole context after every turn.
	pi.on("message_end", ({ message }) => {
		// Not after a tool result either: the request that follows it at once would wait behind that work.
		if (message.role === "assistant") memory?.catchUp();
	});
	pi.on("session_before_compact", async ({ preparation }) => {
		const [older, prefix] =
			(await memory?.scrub([preparation.messagesToSummarize, preparation.turnPrefixMessages])) ?? [];
		if (older && prefix) Object.assign(preparation, { messagesToSummarize: older, turnPrefixMessages: prefix });
		memory?.catchUp(true);
	});
	pi.on("agent_settled", () => void memory?.refresh());
	pi.on("session_tree", () => memory?.catchUp());

	registerCommand(pi, current);
	registerSetup(pi, current);
	registerTools(pi, current);
	registerRenderers(pi, () => (memory?.closed ? undefined : memory));
}
