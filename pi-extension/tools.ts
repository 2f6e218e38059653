/** The model's two tools. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Memory } from "./memory.ts";
import type { Calls, Text } from "./protocol.ts";

type Depth = NonNullable<Calls["hydrate"]["params"]["depth"]>;

/** The sources are saved with the reply, so that it can be taken out again when one of them is. */
async function reply(answer: Promise<Text>) {
	const { text, sources } = await answer;
	return { content: [{ type: "text" as const, text: text.toWellFormed() }], details: { memorySources: sources } };
}

export function registerTools(pi: ExtensionAPI, current: () => Memory): void {
	pi.registerTool({
		name: "search_session_memory",
		label: "Search memory",
		description: "Search all of this session, compacted parts included, for earlier decisions, errors and values.",
		parameters: Type.Object({ query: Type.String({ description: "Plain words, names or error text" }) }),
		execute: (_id, { query }, _signal, _update, ctx) =>
			reply(current().worker.ask("search", { query, window: ctx.model?.contextWindow })),
	});
	pi.registerTool({
		name: "hydrate_session_memory",
		label: "Hydrate memory",
		description: "Open a note or an entry by the id that session memory gave, down to its exact original text.",
		parameters: Type.Object({
			entryId: Type.Optional(Type.String({ description: "Any note or raw entry" })),
			reflectionId: Type.Optional(Type.String()),
			depth: Type.Optional(Type.Unsafe<Depth>({ type: "string", enum: ["reflection", "observation", "raw"] })),
			offset: Type.Optional(Type.Integer({ minimum: 0, description: "Where a cut reply said to go on" })),
		}),
		execute: (_id, { entryId, reflectionId, depth, offset }, _signal, _update, ctx) =>
			reply(
				current().worker.ask("hydrate", {
					entryId,
					reflectionId,
					depth,
					offset,
					window: ctx.model?.contextWindow,
				}),
			),
	});
}
