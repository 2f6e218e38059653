/** One line in the transcript for each block and note, which expands to its text. */

import { stripVTControlCharacters } from "node:util";
import type { ExtensionAPI, Theme } from "@earendil-works/pi-coding-agent";
import { Text, TruncatedText } from "@earendil-works/pi-tui";
import { PREFIX, type Projection } from "./protocol.ts";
import { isSound, NOTE_KINDS, textOf } from "./stored.ts";

const TITLES = { block: "recalled", workingSet: "working set", reminder: "reminder" };

function draw(theme: Theme, expanded: boolean, title: string, gist: string, text: string) {
	const heading = theme.fg("accent", `memory: ${title}`);
	const dim = (plain: string) => theme.fg("dim", stripVTControlCharacters(plain));
	return expanded ? new Text(`${heading}\n${dim(text)}`, 1, 0) : new TruncatedText(`${heading} ${dim(gist)}`, 1, 0);
}

export function registerRenderers(pi: ExtensionAPI): void {
	pi.registerEntryRenderer<Projection>(`${PREFIX}projection`, ({ data }, { expanded }, theme) => {
		if (!isSound(data)) return undefined;
		const items = data.pieces.filter((piece) => piece.sources.length).length;
		const gist = `(${items} item${items === 1 ? "" : "s"}, ${textOf(data).length} characters)`;
		return draw(theme, expanded, TITLES[data.kind], gist, textOf(data));
	});
	for (const kind of NOTE_KINDS) {
		pi.registerEntryRenderer<{ text?: unknown }>(PREFIX + kind, ({ id, data }, { expanded }, theme) => {
			const text = data?.text;
			return typeof text === "string"
				? draw(theme, expanded, `${kind} msg:${id}`, text.replace(/\s+/g, " "), text)
				: undefined;
		});
	}
}
