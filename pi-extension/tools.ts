/** The model's two tools. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Memory } from "./memory.ts";
import type { Calls, Text } from "./protocol.ts";

type Depth = NonNullable<Calls["hydrate"]["params"]["depth"]>;
type Details = Awaited<ReturnType<typeof reply>>["details"];

const [SEARCH, HYDRATE] = ["search_session_memory", "hydrate_session_memory"];
export const TOOLS = [SEARCH, HYDRATE];

/** The sources and the terms are saved with the reply, so that it can be taken out again. */
async function reply(answer: Promise<Text>) {
	const { text, sources, revision, provider } = await answer;
	return {
		content: [{ type: "text" as const, text: text.toWellFormed() }],
		details: { memorySources: sources, revision, provider },
	};
}

/** A script's output may retell our replies in any form, so it is saved with their sources and the earliest terms. */
function followScripts(pi: ExtensionAPI): void {
	const quoted = new Map<string, Details>();
	pi.on("tool_result", ({ toolCallId, parentToolCallId, toolName, details }) => {
		const inner = quoted.get(toolCallId);
		const own = inner ?? (TOOLS.includes(toolName) ? (details as Details | undefined) : undefined);
		quoted.delete(toolCallId);
		if (parentToolCallId && own?.memorySources) {
			const earlier = quoted.get(parentToolCallId) ?? own;
			const memorySources = [...new Set([...(earlier.memorySources ?? []), ...own.memorySources])];
			quoted.set(parentToolCallId, { ...earlier, memorySources, provider: earlier.provider || own.provider });
		}
		return inner && { details: { ...(details as object), ...inner } };
	});
}

export function registerTools(pi: ExtensionAPI, current: () => Memory): void {
	followScripts(pi);
	pi.registerTool({
		name: SEARCH,
		label: "Search memory",
		description:
			"Search this project's sessions, compacted parts included, for earlier decisions, errors and values.",
		parameters: Type.Object({ query: Type.String({ description: "Plain words, names or error text" }) }),
		execute: (_id, { query }, _signal, _update, ctx) =>
			reply(current().ask("search", { query, provider: current().provider, window: ctx.model?.contextWindow })),
	});
	pi.registerTool({
		name: HYDRATE,
		label: "Hydrate memory",
		description: "Open an id that session memory gave: a note or an entry down to its exact text, or a session.",
		parameters: Type.Object({
			entryId: Type.Optional(Type.String({ description: "Any note, raw entry or session" })),
			reflectionId: Type.Optional(Type.String()),
			depth: Type.Optional(Type.Unsafe<Depth>({ type: "string", enum: ["reflection", "observation", "raw"] })),
			offset: Type.Optional(Type.Integer({ minimum: 0, description: "Where a cut reply said to go on" })),
		}),
		execute: (_id, { entryId, reflectionId, depth, offset }, _signal, _update, ctx) =>
			reply(
				current().ask("hydrate", {
					entryId,
					reflectionId,
					depth,
					offset,
					provider: current().provider,
					window: ctx.model?.contextWindow,
				}),
			),
	});
}
