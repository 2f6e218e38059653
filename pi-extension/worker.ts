/** Supervision: finds a worker, keeps it in step with the branch, and starts another, with back-off, when it fails. */

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Branch } from "./branch.ts";
import type { Config } from "./config.ts";
import { Connection, WorkerError, within } from "./connection.ts";
import { INSTALL, launches, VOLUME_PATH } from "./launch.ts";
import { localCacheOf } from "./library.ts";
import type { Project } from "./project.ts";
import { type Calls, PREFIX } from "./protocol.ts";

const DEADLINE_MS = 300;
const FIRST_DEADLINE_MS = 3000;
const ANSWER_MS = 10_000;
const BATCH_CHARS = 1 << 20;
const SMALL_BATCH_CHARS = 1 << 16;
const MAX_BACKOFF_MS = 60_000;

export class Worker {
	connection?: Connection;
	private readonly config: Config;
	private readonly branch: Branch;
	private readonly project: Project;
	private readonly warn: (topic: string, message: string) => void;
	private sending?: Promise<Connection>;
	/** Ready once it answers, and warm after a request since. No prompt waits for one that has missed a deadline. */
	private state: "starting" | "ready" | "warm" | "stalled" = "starting";
	private starts = 0;
	private startedAt = 0;
	private readonly closing = new AbortController();

	constructor(config: Config, branch: Branch, project: Project, warn: (topic: string, message: string) => void) {
		this.config = config;
		this.branch = branch;
		this.project = project;
		this.warn = warn;
	}

	get localCache(): string {
		return localCacheOf(this.project.key);
	}

	async call<M extends keyof Calls>(method: M, params: Calls[M]["params"]): Promise<Calls[M]["result"]> {
		const attempt = async () => {
			let connection = await this.send();
			while (this.branch.after(connection.sent).length || connection.project !== this.project.file.text)
				connection = await this.send();
			return (await Promise.all([connection.synced, connection.request(method, this.branch.leaf, params)]))[1];
		};
		const result = await attempt().catch((error: WorkerError) => {
			if (error.code !== "resync") throw error;
			this.connection?.sent.clear();
			return attempt();
		});
		this.state = this.state === "warm" ? "warm" : "ready";
		return result;
	}

	/** A call that a person or the model waits for. */
	async ask<M extends keyof Calls>(method: M, params: Calls[M]["params"], ms = ANSWER_MS) {
		return within(ms, this.call(method, params));
	}

	/**
	 * Runs the calls that a request waits for, under one deadline. `work` is told how many milliseconds it has left,
	 * and whether this is the first request since the worker started, which has more time.
	 */
	async forRequest(work: (left: () => number, first: boolean) => Promise<void>): Promise<void> {
		const first = this.state !== "warm" || !!this.connection?.failure;
		const ms = first ? FIRST_DEADLINE_MS : DEADLINE_MS;
		const end = Date.now() + ms;
		try {
			if (this.state === "stalled") return;
			await within(
				ms,
				this.send().then(() => work(() => Math.max(0, end - Date.now()), first)),
			);
			this.starts = 1;
		} catch (error) {
			if ((error as WorkerError).code === "late") this.state = "stalled";
			throw error;
		} finally {
			if (this.state === "ready") this.state = "warm";
		}
	}

	async sync(): Promise<Connection> {
		const connection = await this.send();
		await connection.synced;
		return connection;
	}

	/** The next call starts a worker afresh, with no back-off. */
	async retire(): Promise<void> {
		const old = this.connection;
		[this.connection, this.starts, this.state] = [undefined, 0, "starting"];
		await old?.close();
	}

	async close(): Promise<void> {
		this.closing.abort();
		await this.connection?.close();
	}

	private async open(connection: Connection): Promise<void> {
		const [{ text: project }, { sessionId, folder }] = [this.project.file, this.branch];
		const cache = this.config.scope === "session" ? null : connection.launch.volume ? VOLUME_PATH : this.localCache;
		await connection.request("open", null, { sessionId, folder, project, cache }).catch((error: WorkerError) => {
			if (error.code === "bad_request")
				connection.fail("version", `the worker is older than the extension; ${INSTALL}`);
			throw connection.failure ?? error;
		});
		connection.project = project;
	}

	/** A small last batch is still on its way when this ends, so that it shares a round trip with the call after it. */
	private send(): Promise<Connection> {
		this.sending ??= this.sendEntries().finally(() => {
			this.sending = undefined;
		});
		return this.sending;
	}

	private async sendEntries(): Promise<Connection> {
		const connection = this.connection && !this.connection.failure ? this.connection : await this.start();
		if (connection.project !== this.project.file.text) await this.open(connection);
		const unsent = this.branch.after(connection.sent);
		let entries: object[] = [];
		let chars = 0;
		let after = connection.sent.has(unsent[0]?.parentId ?? "") ? (unsent[0]?.parentId ?? null) : null;
		for (const entry of unsent) {
			entries.push(slim(entry));
			chars += JSON.stringify(entries.at(-1)).length;
			if (chars < BATCH_CHARS && entry !== unsent.at(-1)) continue;
			connection.sync(entries as SessionEntry[], after);
			if (chars > SMALL_BATCH_CHARS) await connection.synced;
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
		if (this.state !== "stalled") this.state = "starting";
		const skipped: string[] = [];
		for await (const launch of launches(this.config, this.project.key, skipped, this.closing.signal)) {
			if (this.closing.signal.aborted) throw new WorkerError("closed", "the session ended");
			this.connection = new Connection(launch);
			try {
				await this.open(this.connection);
				if (skipped.length) this.warn("skipped", `${skipped.join("; ")}; using ${launch.argv[0]}`);
				return this.connection;
			} catch (error) {
				if (!launch.interpreter || (error as WorkerError).code !== "absent") throw error;
				skipped.push((error as WorkerError).message);
			}
		}
		throw new WorkerError("absent", ["no worker", ...skipped, INSTALL].join("; "));
	}
}

/** An entry without the bulk that the worker would only drop: images, thinking, tool details, others' state. */
function slim(entry: SessionEntry): object {
	const lean = (body: object | undefined) => {
		const content = (body as { content?: unknown } | undefined)?.content;
		const kept = Array.isArray(content)
			? content.map((it) => (it?.type === "text" || it?.type === "toolCall" ? it : { type: `${it?.type}` }))
			: content;
		const memorySources = (body as { details?: { memorySources?: unknown } } | undefined)?.details?.memorySources;
		return { ...body, content: kept, details: { memorySources }, systemMessage: undefined };
	};
	if (entry.type === "message") return { ...entry, message: lean(entry.message) };
	return entry.type === "custom" && !`${entry.customType}`.startsWith(PREFIX)
		? { ...entry, data: undefined }
		: lean(entry);
}
