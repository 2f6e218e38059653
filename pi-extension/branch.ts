/** The active branch, followed one new entry at a time so that a request costs the same however long the session is. */

import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { Replay } from "./replay.ts";
import { NOTE_KINDS, removes, stored } from "./stored.ts";

type Session = ExtensionContext["sessionManager"];

export class Branch {
	replay = new Replay();
	notes = 0;
	readonly sessionId: string;
	readonly folder: string;
	private readonly session: Session;
	private entries: SessionEntry[] = [];
	private readonly position = new Map<string, number>();

	constructor(session: Session) {
		[this.session, this.sessionId, this.folder] = [session, session.getSessionId(), session.getCwd()];
	}

	get leaf(): string | null {
		return this.session.getLeafId();
	}

	/** The entries from just after the last one in `known` to the leaf. */
	after(known: { has(id: string): boolean }): SessionEntry[] {
		const tail = new Set<SessionEntry>();
		let entry = this.session.getLeafEntry();
		while (entry && !known.has(entry.id) && !tail.has(entry)) {
			tail.add(entry);
			entry = entry.parentId ? this.session.getEntry(entry.parentId) : undefined;
		}
		return [...tail].reverse();
	}

	follow(): this {
		let tail = this.after(this.position);
		if ((tail[0] ? tail[0].parentId : this.leaf) !== (this.entries.at(-1)?.id ?? null)) {
			[this.entries, this.replay, this.notes] = [[], new Replay(), 0];
			this.position.clear();
			tail = this.after(this.position);
		}
		for (const entry of tail) {
			this.position.set(entry.id, this.entries.push(entry) - 1);
			this.replay.add(entry);
			if (stored(entry, ...NOTE_KINDS)) this.notes++;
		}
		return this;
	}

	get(id: string): SessionEntry | undefined {
		return this.follow().entries[this.position.get(id) ?? -1];
	}

	/** Whether work that began at `leaf` still belongs here. Check just before each append. */
	intact(leaf: string | null): boolean {
		if (!leaf || !this.get(leaf)) return false;
		const later = this.entries.slice((this.position.get(leaf) ?? 0) + 1);
		return !later.some(removes);
	}
}
