/** One line in the transcript for each block and note, which expands to its text unless that may have been removed. */

import { stripVTControlCharacters } from "node:util";
import type { ExtensionAPI, SessionEntry, Theme } from "@earendil-works/pi-coding-agent";
import { type Component, Text, TruncatedText } from "@earendil-works/pi-tui";
import type { Memory } from "./memory.ts";
import { PREFIX, type Projection } from "./protocol.ts";
import { isSound, NOTE_KINDS } from "./stored.ts";

const TITLES = { block: "recalled", workingSet: "working set", reminder: "reminder" };
const HIDDEN = "(not shown: it may quote withheld text)";

/** Pi keeps a component for as long as it is on the screen, so `read` is asked at every frame. */
function draw(
	theme: Theme,
	expanded: boolean,
	title: string,
	read: () => string,
	gist: (text: string) => string,
): Component {
	const heading = theme.fg("accent", `memory: ${title}`);
	const dim = (plain: string) => theme.fg("dim", stripVTControlCharacters(plain));
	const make = (text: string) =>
		expanded && text
			? new Text(`${heading}\n${dim(text)}`, 1, 0)
			: new TruncatedText(`${heading} ${dim(text ? gist(text) : HIDDEN)}`, 1, 0);
	let drawn = { text: "", component: make("") };
	return {
		render(width) {
			const text = read();
			if (text !== drawn.text) drawn = { text, component: make(text) };
			return drawn.component.render(width);
		},
		invalidate: () => drawn.component.invalidate(),
	};
}

/** Only the worker can tell what a removal took, so a note that is older than one is in doubt. */
function noteStands({ branch, project }: Memory, { id, timestamp }: SessionEntry): boolean {
	const { forgotten = [], revision } = project.file.stored;
	const isOlder = (it: { time?: number }) => Number(it?.time) * 1000 < Date.parse(timestamp);
	const isWhole = !Number.isNaN(revision) && Array.isArray(forgotten);
	return isWhole && forgotten.every(isOlder) && branch.follow().replay.isUntouched(id);
}

function size(text: string): string {
	const items = text.match(/^\[/gm)?.length ?? 0;
	return `(${items} item${items === 1 ? "" : "s"}, ${text.length} characters)`;
}

export function registerRenderers(pi: ExtensionAPI, current: () => Memory | undefined): void {
	// An error in a frame would end Pi.
	const reading = (read: (memory: Memory) => string) => () => {
		try {
			const memory = current();
			return memory ? read(memory) : "";
		} catch {
			return "";
		}
	};
	pi.registerEntryRenderer<Projection>(`${PREFIX}projection`, ({ id, data }, { expanded }, theme) => {
		if (!isSound(data)) return undefined;
		const read = reading(({ branch, terms }) => branch.follow().replay.shown(id, data, terms));
		return draw(theme, expanded, TITLES[data.kind], read, size);
	});
	for (const kind of NOTE_KINDS) {
		pi.registerEntryRenderer<{ text?: unknown }>(PREFIX + kind, (entry, { expanded }, theme) => {
			const text = entry.data?.text;
			if (typeof text !== "string") return undefined;
			const read = reading((memory) => (noteStands(memory, entry) ? text : ""));
			return draw(theme, expanded, `${kind} msg:${entry.id}`, read, (it) => it.replace(/\s+/g, " "));
		});
	}
}
