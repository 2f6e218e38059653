/** Our extension, with a stopwatch on every handler that Pi awaits. `/stopwatch` reports the times since it last did. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import sessionMemory from "../../pi-extension/index.ts";

type Handler = (event: { messages?: { role: string }[] }, ctx: unknown) => unknown;

export default function stopwatch(pi: ExtensionAPI): void {
	const times: [kind: string, ms: number][] = [];
	const listen = pi.on.bind(pi) as (name: string, handler: Handler) => void;
	const on = (name: string, handler: Handler) =>
		listen(name, async (event, ctx) => {
			const start = performance.now();
			const result = await handler(event, ctx);
			const isPrompt = event.messages?.findLast(({ role }) => role !== "system")?.role === "user";
			times.push([isPrompt ? "prompt" : name, performance.now() - start]);
			return result;
		});
	sessionMemory({ ...pi, on } as ExtensionAPI);
	pi.registerCommand("stopwatch", { handler: async (_args, ctx) => ctx.ui.notify(JSON.stringify(times.splice(0))) });
}
