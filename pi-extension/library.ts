/** Lists the project's session files, and sends the worker those that its cache lacks. The appliance has no mount. */

import { closeSync, createReadStream, existsSync, openSync, readSync, rmSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, resolve, sep } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import { type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { ownPath } from "./config.ts";
import type { Connection } from "./connection.ts";
import { podman, volumeOf } from "./launch.ts";
import { isWithin, list, or, type Project } from "./project.ts";
import type { SessionFile } from "./protocol.ts";

const HEADER_BYTES = 16 * 1024;
const PART_BYTES = 256 * 1024;
const FILES_AT_A_TIME = 100;
/** Keeping up with other Pi processes takes at most this share of the time. */
const REFRESH_SHARE = 0.05;

const folders = new Map<string, string>(); // the `cwd` of each file, which never changes

export class Library {
	files: SessionFile[] = [];
	/** Files beside the open one that have no header to say whose they are. */
	headless: string[] = [];
	listed: Promise<unknown> = Promise.resolve();
	filling?: Promise<void>;
	paused = false;
	private readonly project: Project;
	private readonly own?: string;
	private readonly ownFolder: string;
	private sent?: { connection: Connection; state: string };
	private nextAt = 0;
	/** When each folder that holds some of `files` was last found to hold them all. */
	private checked = new Map<string, number>();

	constructor(project: Project, session: ExtensionContext["sessionManager"]) {
		const file = session.getSessionFile();
		[this.project, this.own, this.ownFolder] = [project, file && resolve(file), session.getSessionDir()];
	}

	get hasOthers(): boolean {
		return this.files.some((file) => !file.open);
	}

	/** Whether one of `files` has been deleted. That fires no event in Pi, but changes the time of its folder. */
	get hasLostOne(): boolean {
		for (const [folder, then] of this.checked) {
			const now = changedAt(folder);
			if (now !== then && this.files.some(({ path }) => dirname(path) === folder && !existsSync(path))) return true;
			this.checked.set(folder, now);
		}
		return false;
	}

	/** Bring the worker's cache up to date, unless that was done a moment ago or is under way. */
	refresh(connect: () => Promise<Connection>, now = false): Promise<void> {
		if (now && this.filling) return this.filling.catch(() => {}).then(() => this.refresh(connect, true));
		const recent = Date.now() < this.nextAt && !this.sent?.connection.failure && !this.hasLostOne;
		if (this.filling || this.paused || (recent && !now)) return this.filling ?? Promise.resolve();
		const [began, before] = [Date.now(), this.sent?.connection];
		this.listed = this.list();
		this.filling = this.listed
			.then(connect)
			.then((connection) => this.fill(connection))
			.finally(() => {
				this.filling = undefined;
				// A worker's start and first filling say nothing of what keeping up costs.
				const cost = this.sent?.connection === before ? Date.now() - began : 0;
				this.nextAt = began + Math.min(60_000, cost / REFRESH_SHARE);
			});
		return this.filling;
	}

	private async fill(connection: Connection): Promise<void> {
		const others = this.files.filter((file) => !file.open);
		const state = JSON.stringify([others, this.project.file.stored.revision]);
		const same = this.sent?.connection === connection && this.sent.state === state;
		if (this.paused || (same && !connection.wantsScan)) return;
		connection.wantsScan = false;
		for (const path of (await connection.request("scan", null, { files: this.files })).paths) {
			let problem = "";
			if (this.paused) return;
			try {
				for await (const part of createReadStream(path, { highWaterMark: PART_BYTES }))
					await connection.request("store", null, { path, data: part.toString("base64"), last: false });
			} catch (error) {
				problem = `cannot be read (${(error as NodeJS.ErrnoException).code})`;
			}
			await connection.request("store", null, { path, data: "", last: true, problem });
		}
		this.sent = { connection, state };
	}

	/** Only a header's `cwd` says whose a session is: folders' names collide, and a custom folder mixes projects. */
	private async list(): Promise<void> {
		const usual = join(getAgentDir(), "sessions");
		const places = new Set([...list(usual).map((name) => join(usual, name)), this.ownFolder].filter(Boolean));
		const times = new Map([...places].map((place) => [resolve(place), changedAt(place)]));
		const paths = [...times.keys()].flatMap((place) => list(place).map((name) => place + sep + name));
		const [files, headless, ours] = [[] as SessionFile[], [] as string[], new Map<string, boolean>()];
		for (const [nth, path] of paths.filter((it) => it.endsWith(".jsonl")).entries()) {
			if (nth % FILES_AT_A_TIME === FILES_AT_A_TIME - 1) await breathe();
			const cwd = folders.get(path) ?? folderOf(path);
			if (!cwd && dirname(path) === this.ownFolder && path !== this.own) headless.push(path);
			if (!cwd) continue;
			folders.set(path, cwd);
			if (!ours.has(cwd)) ours.set(cwd, this.project.holds(cwd));
			const stat = ours.get(cwd) && statSync(path, { throwIfNoEntry: false });
			if (stat) files.push({ path, size: stat.size, modified: Math.floor(stat.mtimeMs), open: path === this.own });
		}
		[this.files, this.headless] = [files, headless];
		const holding = new Set(files.map(({ path }) => dirname(path)));
		this.checked = new Map([...times].filter(([place]) => holding.has(place)));
	}
}

const changedAt = (folder: string): number => or(0, () => statSync(folder).mtimeMs);

/** Whether any session that has been listed ran in `folder` or below it. */
export const hasRunIn = (folder: string): boolean => [...new Set(folders.values())].some((it) => isWithin(it, folder));

export const localCacheOf = (key: string): string => ownPath(join("cache", key));

/** For a cache that no worker of ours has open. */
export async function dropCache(key: string): Promise<void> {
	rmSync(localCacheOf(key), { recursive: true, force: true });
	await podman(["volume", "rm", volumeOf(key)]);
}

function folderOf(path: string): string | undefined {
	let file: number | undefined;
	try {
		if (!statSync(path).isFile()) return undefined;
		const start = Buffer.allocUnsafe(HEADER_BYTES);
		file = openSync(path, "r");
		const bytes = start.subarray(0, readSync(file, start));
		const { type, cwd } = JSON.parse(new TextDecoder().decode(bytes).trimStart().split("\n", 1)[0] ?? "");
		return type === "session" && isAbsolute(cwd) ? cwd : undefined;
	} catch {
		return undefined;
	} finally {
		if (file !== undefined) closeSync(file);
	}
}
