/** Reading our own entries. Anything malformed or of a newer schema reads as absent. */

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { PREFIX, type Projection } from "./protocol.ts";

export const NOTE_KINDS = ["observation", "reflection", "pin"];
/** A working set may have pins beside its own limit. */
const MAX_CHARS: Record<string, number> = { block: 4000, reminder: 1000, workingSet: 16_000 };

export function stored<T>(entry: SessionEntry | undefined, ...kinds: string[]): T | undefined {
	const ours = entry?.type === "custom" && kinds.some((kind) => entry.customType === PREFIX + kind);
	return ours && (entry.data as { schemaVersion?: unknown })?.schemaVersion === 1 ? (entry.data as T) : undefined;
}

/** Whether an entry takes some text out of every later request. Only the worker can tell which. */
export const removes = (entry: SessionEntry): boolean =>
	entry.type === "context_edit" || !!stored(entry, "retraction", "forgetting");

export const textOf = (projection: Projection): string => projection.pieces.map((piece) => piece.text).join("");

export function isSound(it: Projection | undefined): it is Projection {
	const shaped = it?.pieces?.every?.((piece) => typeof piece?.text === "string" && Array.isArray(piece.sources));
	return !!it && !!shaped && textOf(it).length > 0 && textOf(it).length <= (MAX_CHARS[it.kind] ?? 0);
}
