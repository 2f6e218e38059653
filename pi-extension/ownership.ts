/**
 * Whether we may append to the session. Pi resumes at a file's last line, so an entry that hangs on a stale leaf
 * would hide all that another process has added.
 */

import { closeSync, openSync, readSync, statSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

const STEP_BYTES = 64 * 1024;
const SHARED = "another process has written to this session's file, so memory adds nothing more; /resume it to go on";

export class Ownership {
	/** The user has done more than open the session. */
	used = false;
	private readonly session: ExtensionContext["sessionManager"];
	private checked: number;
	private readonly opened: number;
	private shared = false;

	constructor(session: ExtensionContext["sessionManager"]) {
		this.session = session;
		this.opened = this.size;
		this.checked = this.opened && this.lastLineStart();
	}

	/** Why nothing may be appended although the session is in use, if that is so. Reads only what is new. */
	get obstacle(): string | undefined {
		try {
			if (!this.shared) this.check(this.size);
		} catch (error) {
			return `this session's file cannot be read (${(error as NodeJS.ErrnoException).code}), so memory adds nothing`;
		}
		return this.shared ? SHARED : undefined;
	}

	private check(size: number): void {
		if (size === this.checked) return;
		const lines = size < this.checked ? ["", "shorter"] : this.read(this.checked, size).toString().split("\n");
		const old = this.checked < this.opened;
		this.shared = !!lines.pop() || !lines.every((line, nth) => this.isOurs(line) ?? (old && nth === 0));
		this.checked = size;
	}

	private get size(): number {
		const file = this.session.getSessionFile();
		return (file && statSync(file, { throwIfNoEntry: false })?.size) || 0;
	}

	/** Undefined for a line that is no entry. Pi passes over one that a crash cut off before it opened the file. */
	private isOurs(line: string): boolean | undefined {
		try {
			const { type, id } = JSON.parse(line);
			return type === "session" || (id ? !!this.session.getEntry(id) : undefined);
		} catch {
			return undefined;
		}
	}

	private lastLineStart(): number {
		for (let end = this.opened - 1; end > 0; end -= STEP_BYTES) {
			const start = Math.max(0, end - STEP_BYTES);
			const at = this.read(start, end).lastIndexOf("\n");
			if (at >= 0) return start + at + 1;
		}
		return 0;
	}

	private read(start: number, end: number): Buffer {
		const [bytes, file] = [Buffer.alloc(end - start), openSync(this.session.getSessionFile() ?? "", "r")];
		try {
			readSync(file, bytes, { position: start });
			return bytes;
		} finally {
			closeSync(file);
		}
	}
}
