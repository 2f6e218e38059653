/** Our extension, with a stopwatch on every handler that Pi awaits. `/stopwatch` reports the times since it last did. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import sessionMemory from "../../pi-extension/index.ts";

type Messages = { messages?: { role: string }[] } | undefined;
type Handler = (event: Messages, ctx: unknown) => Messages | Promise<Messages>;

const lastRole = (it: Messages) => it?.messages?.findLast(({ role }) => role !== "system")?.role;

export default function stopwatch(pi: ExtensionAPI): void {
	/** For each request: all that Pi waited for since the one before, apart from a start or a compaction. */
	const times: [kind: "prompt" | "result" | "reminder", ms: number][] = [];
	let waited = 0;
	const listen = pi.on.bind(pi) as (name: string, handler: Handler) => void;
	const on = (name: string, handler: Handler) =>
		listen(name, async (event, ctx) => {
			const start = performance.now();
			const result = await handler(event, ctx);
			if (!name.startsWith("session_")) waited += performance.now() - start;
			if (name === "context_with_system") {
				const reminded = lastRole(result) !== "toolResult";
				times.push([lastRole(event) !== "toolResult" ? "prompt" : reminded ? "reminder" : "result", waited]);
				waited = 0;
			}
			return result;
		});
	sessionMemory({ ...pi, on } as ExtensionAPI);
	pi.registerCommand("stopwatch", { handler: async (_args, ctx) => ctx.ui.notify(JSON.stringify(times.splice(0))) });
}
