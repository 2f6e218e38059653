/** Reading our own entries. Anything malformed or of a newer schema reads as absent. */

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { PREFIX, type Projection, type Retraction } from "./protocol.ts";

export const NOTE_KINDS = ["observation", "reflection", "pin"];
const MAX_BLOCK_CHARS = 4000;

export function stored<T>(entry: SessionEntry | undefined, ...kinds: string[]): T | undefined {
	const ours = entry?.type === "custom" && kinds.some((kind) => entry.customType === PREFIX + kind);
	return ours && (entry.data as { schemaVersion?: unknown })?.schemaVersion === 1 ? (entry.data as T) : undefined;
}

/** The ids whose text an entry takes out of every later request. */
export function withdrawn(entry: SessionEntry): string[] {
	const retraction = stored<Retraction>(entry, "retraction");
	if (retraction) return [retraction.entryId].concat(retraction.sourceEntryIds ?? []);
	return entry.type === "context_edit" ? [entry.targetId] : [];
}

export const textOf = (projection: Projection): string => projection.pieces.map((piece) => piece.text).join("");

export function isSound(it: Projection | undefined): it is Projection {
	const shaped = it?.pieces?.every?.((piece) => typeof piece?.text === "string" && Array.isArray(piece.sources));
	return !!it && !!shaped && textOf(it).length > 0 && textOf(it).length <= MAX_BLOCK_CHARS;
}
