/** Supervision: finds a worker, keeps it in step with the branch, and starts another, with back-off, when it fails. */

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Branch } from "./branch.ts";
import type { Config } from "./config.ts";
import { Connection, WorkerError, within } from "./connection.ts";
import { INSTALL, launches } from "./launch.ts";
import { type Calls, PREFIX } from "./protocol.ts";

const DEADLINE_MS = 300;
const FIRST_DEADLINE_MS = 3000;
const BATCH_CHARS = 1 << 20;
const MAX_BACKOFF_MS = 60_000;

export class Worker {
	connection?: Connection;
	private readonly config: Config;
	private readonly branch: Branch;
	private readonly warn: (topic: string, message: string) => void;
	private syncing?: Promise<Connection>;
	private projectedOn?: Connection;
	/** It missed a deadline and has not answered since, so no prompt waits for it. */
	private stalled = false;
	private starts = 0;
	private startedAt = 0;
	private closed = false;

	constructor(config: Config, branch: Branch, warn: (topic: string, message: string) => void) {
		this.config = config;
		this.branch = branch;
		this.warn = warn;
	}

	async call<M extends keyof Calls>(method: M, params: Calls[M]["params"], retry = true): Promise<Calls[M]["result"]> {
		try {
			let connection = await this.sync();
			while (this.branch.after(connection.sent).length) connection = await this.sync();
			const result = await connection.request(method, this.branch.leaf, params);
			this.stalled = false;
			return result;
		} catch (error) {
			if (!retry || (error as WorkerError).code !== "resync") throw error;
			this.connection?.sent.clear();
			return this.call(method, params, false);
		}
	}

	/** The one call that a prompt waits for. */
	async project(window: number | undefined): Promise<Calls["project"]["result"]> {
		if (this.stalled) return { projections: [] };
		const deadline = this.projectedOn && !this.projectedOn.failure ? DEADLINE_MS : FIRST_DEADLINE_MS;
		try {
			const result = await within(deadline, this.call("project", { window, waitMs: deadline / 2 }));
			this.starts = 1;
			return result;
		} catch (error) {
			this.stalled = (error as WorkerError).code === "late";
			throw error;
		} finally {
			this.projectedOn = this.connection;
		}
	}

	sync(): Promise<Connection> {
		this.syncing ??= this.sendEntries().finally(() => {
			this.syncing = undefined;
		});
		return this.syncing;
	}

	async close(): Promise<void> {
		this.closed = true;
		await this.connection?.close();
	}

	private async sendEntries(): Promise<Connection> {
		const connection = this.connection && !this.connection.failure ? this.connection : await this.start();
		const unsent = this.branch.after(connection.sent);
		let entries: object[] = [];
		let chars = 0;
		let after = connection.sent.has(unsent[0]?.parentId ?? "") ? (unsent[0]?.parentId ?? null) : null;
		for (const entry of unsent) {
			entries.push(slim(entry));
			chars += JSON.stringify(entries.at(-1)).length;
			if (chars < BATCH_CHARS && entry !== unsent.at(-1)) continue;
			await connection.request("sync", entry.id, { entries, after }).catch((error: WorkerError) => {
				if (error.code === "resync") connection.sent.clear();
				throw error;
			});
			for (const { id } of entries as SessionEntry[]) connection.sent.add(id);
			[entries, chars, after] = [[], 0, entry.id];
		}
		return connection;
	}

	private async start(): Promise<Connection> {
		const backoff = this.starts < 2 ? 0 : Math.min(MAX_BACKOFF_MS, 250 * 2 ** this.starts);
		if (this.connection?.failure && this.connection.failure.code !== "absent") {
			this.warn("worker", this.connection.failure.message);
		}
		if (Date.now() < this.startedAt + backoff) throw new WorkerError("waiting", "the worker is not running");
		this.starts = Date.now() > this.startedAt + 2 * MAX_BACKOFF_MS ? 1 : this.starts + 1;
		this.startedAt = Date.now();
		const skipped: string[] = [];
		for await (const launch of launches(this.config, skipped)) {
			if (this.closed) throw new WorkerError("closed", "the session ended");
			this.connection = new Connection(launch);
			try {
				await this.connection.request("sync", null, { entries: [], after: null });
				if (skipped.length) this.warn("skipped", `${skipped.join("; ")}; using ${launch.argv[0]}`);
				return this.connection;
			} catch (error) {
				if (!launch.interpreter || (error as WorkerError).code !== "absent") throw error;
				skipped.push((error as WorkerError).message);
			}
		}
		throw new WorkerError("absent", `no worker: ${skipped.join("; ")}; ${INSTALL}`);
	}
}

/** An entry without the bulk that the worker would only drop: images, thinking, tool details, others' state. */
function slim(entry: SessionEntry): object {
	const lean = (body: object | undefined) => {
		const content = (body as { content?: unknown } | undefined)?.content;
		const kept = Array.isArray(content)
			? content.filter((it) => it?.type === "text" || it?.type === "toolCall")
			: content;
		return { ...body, content: kept, details: undefined, systemMessage: undefined };
	};
	if (entry.type === "message") return { ...entry, message: lean(entry.message) };
	return entry.type === "custom" && !`${entry.customType}`.startsWith(PREFIX)
		? { ...entry, data: undefined }
		: lean(entry);
}
