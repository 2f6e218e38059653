/** Which project a folder belongs to, and that project's own file of pins, forgetting and consent. */

import { createHash, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ownPath } from "./config.ts";

const STALE_LOCK_MS = 5000;
const TRIES = 200;

interface Stored {
	revision?: number;
	folders?: string[];
	pins?: unknown[];
	forgotten?: { time?: number }[];
	restored?: string[];
}

/** One git repository with its worktrees and subfolders, or else one folder. */
export class Project {
	readonly root: string;
	readonly key: string;
	private readonly worktrees: string[];
	private readonly isRepository: boolean;
	private held = { stamp: "", text: "", stored: {} as Stored };

	constructor(cwd: string) {
		const { root, top, git } = locate(cwd);
		[this.root, this.key, this.isRepository] = [root, keyOf(root), !!git];
		const linked = git
			? list(join(git, "worktrees")).map((name) => read(join(git, "worktrees", name, "gitdir")))
			: [];
		const tops = linked.filter((file) => file.startsWith(sep)).map((file) => dirname(file.trim()));
		this.worktrees = [...new Set([root, top, ...tops])];
	}

	get path(): string {
		return pathOf(this.key);
	}

	/** The file as it is now. A damaged or unreadable one has a revision that matches nothing. */
	get file(): { text: string; stored: Stored } {
		const stat = fs.statSync(this.path, { throwIfNoEntry: false });
		const stamp = stat ? `${stat.ino} ${stat.size} ${stat.mtimeMs}` : "";
		if (stamp !== this.held.stamp) {
			const text = stat ? read(this.path).replace(/^\uFEFF/, "") || " " : "";
			this.held = { stamp: text === " " ? "unread" : stamp, text, stored: parse(text) ?? { revision: Number.NaN } };
		}
		return this.held;
	}

	/** Whether a session that ran in `cwd` is this project's. A folder that is gone counts if it once was. */
	holds(cwd: string): boolean {
		const { root, real } = locate(cwd);
		if (root === this.root) return true;
		const within = (folder: string) => real === folder || (this.isRepository && real.startsWith(folder + sep));
		return !fs.existsSync(cwd) && this.folders(this.file.stored).some(within);
	}

	/** Note the worktrees, so that their sessions still count once they are removed. */
	async remember(): Promise<void> {
		const { text, stored } = this.file;
		if (this.worktrees.length > 1 && parse(text) && this.folders(stored).length !== stored.folders?.length)
			await this.change(async (project) => ({ project: project || '{"schemaVersion":1}' }));
	}

	/** Replace the file with what `edit` makes of it. If another Pi was quicker, `edit` is asked again. */
	async change<T extends { project: string }>(edit: (text: string) => Promise<T>): Promise<T> {
		for (let tried = 0; tried < TRIES; tried++) {
			const before = this.file.text;
			const result = await edit(before);
			const stored: Stored = JSON.parse(result.project);
			const text = JSON.stringify({ ...stored, folders: this.folders(stored) }, null, "\t");
			if (this.replace(before, `${text}\n`)) return result;
			await sleep(Math.random() * 100);
		}
		throw new Error(`${this.path} stays locked`);
	}

	/** The real path of a former folder, and the file that the project had there. */
	static former(folder: string): { folder: string; key: string; text: string } {
		const real = realPath(folder);
		return { folder: real, key: keyOf(real), text: read(pathOf(keyOf(real))) };
	}

	private folders(stored: Stored): string[] {
		return [...new Set([...this.worktrees, ...(Array.isArray(stored.folders) ? stored.folders : [])])];
	}

	private replace(before: string, text: string): boolean {
		const [lock, draft] = [`${this.path}.lock`, `${this.path}.${randomUUID()}`];
		fs.mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
		try {
			fs.writeFileSync(draft, text, { mode: 0o600, flush: true });
			const taken = fs.statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
			if (Math.abs(Date.now() - taken) > STALE_LOCK_MS) fs.rmSync(lock, { recursive: true, force: true });
			if (!fs.mkdirSync(lock, { recursive: true })) return false; // it was there already
			try {
				if (this.file.text !== before) return false;
				fs.renameSync(draft, this.path);
				return true;
			} finally {
				fs.rmSync(lock, { recursive: true, force: true });
			}
		} finally {
			fs.rmSync(draft, { force: true });
		}
	}
}

/** `root` is the main checkout, and `top` the worktree. A repository of dotfiles does not join all of a home folder. */
function locate(cwd: string): { real: string; root: string; top: string; git?: string } {
	const [real, home] = [realPath(cwd), realPath(homedir())];
	for (let top = real; top !== dirname(top) && (top !== home || top === real); top = dirname(top)) {
		const mark = join(top, ".git");
		if (!fs.existsSync(mark)) continue;
		const own = resolve(top, /^gitdir: (.+)/.exec(read(mark))?.[1] ?? ".git");
		const common = read(join(own, "commondir")).trim();
		if (!common) return { real, root: top, top, git: own };
		const git = realPath(resolve(own, common));
		return { real, root: basename(git) === ".git" ? dirname(git) : git, top, git };
	}
	return { real, root: real, top: real };
}

/** With links resolved as far as the path exists. */
function realPath(path: string): string {
	try {
		return fs.realpathSync(path);
	} catch {
		return path === dirname(path) ? path : join(realPath(dirname(path)), basename(path));
	}
}

export const isWithin = (path: string, folder: string): boolean => (realPath(path) + sep).startsWith(folder + sep);
const keyOf = (root: string) => createHash("sha256").update(root).digest("hex").slice(0, 16);
const pathOf = (key: string) => ownPath(join("projects", `${key}.json`));

export function or<T>(otherwise: T, attempt: () => T): T {
	try {
		return attempt();
	} catch {
		return otherwise;
	}
}

const read = (path: string) => or("", () => fs.readFileSync(path, "utf8"));
const parse = (text: string) => or<Stored | undefined>(undefined, () => (text ? JSON.parse(text) : {}));
export const list = (folder: string): string[] => or([], () => fs.readdirSync(folder));
