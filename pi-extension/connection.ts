/** One worker process: JSON lines on its stdio, a deadline on each, and an end that leaves nothing behind. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { log } from "./diagnostics.ts";
import { INSTALL, type Launch, podman } from "./launch.ts";
import { type Calls, type Reply, VERSION } from "./protocol.ts";

const HUNG_MS = 30_000;
const SLOW_HUNG_MS = 30 * 60_000;
const SLOW_METHODS = ["form", "report", "scan", "store", "clear"]; // these wait for Laya, or for another process
const EXIT_MS = 1000;
const REMOVE_MS = 5000;

export class WorkerError extends Error {
	readonly code: string;
	constructor(code: string, message: string) {
		super(message);
		this.code = code;
	}
}

/** Rejects once `ms` have passed. The timer also keeps Pi's print mode alive while it waits. */
export function within<T>(ms: number, work: Promise<T>): Promise<T> {
	return new Promise((resolve, reject) => {
		const late = () => reject(new WorkerError("late", `the worker did not answer in ${ms} ms`));
		const timer = setTimeout(() => setImmediate(late), ms); // an answer that came while Pi was busy is read first
		work.then(resolve, reject).finally(() => clearTimeout(timer));
	});
}

export class Connection {
	readonly launch: Launch;
	/** Ids of the entries that this process has been sent. */
	readonly sent = new Set<string>();
	/** The answer to the latest of them, while that is awaited. */
	synced?: Promise<unknown>;
	/** The text of the project's file, as this process last got it. */
	project?: string;
	/** Its cache needs another look, though no session file has changed. */
	wantsScan = false;
	failure?: WorkerError;
	private readonly child: ChildProcessWithoutNullStreams;
	private readonly exited: Promise<void>;
	private readonly pending = new Map<number | null, (reply: Pick<Reply, "result" | "error">) => void>();
	private lastId = 0;

	constructor(launch: Launch) {
		this.launch = launch;
		const [command = "", ...args] = launch.argv;
		// Its own process group keeps Ctrl-C from it; it never runs in, or imports from, the user's project.
		// It is installed without bytecode, and would compile every module at each start if it could not keep any.
		const env = { ...process.env, PYTHONSAFEPATH: "1", PYTHONDONTWRITEBYTECODE: "" };
		this.child = spawn(command, args, { cwd: getAgentDir(), env, detached: true });
		if (!this.child.stdin) {
			this.child.on("error", () => {}); // with no listener, it would end Pi
			throw new WorkerError("exited", `${command} cannot be run: too many files are open`);
		}
		let lacksPackage = false;
		this.child.stdin.on("error", () => {}); // the exit that follows says more than EPIPE
		createInterface(this.child.stdout).on("line", (line) => this.receive(line));
		createInterface(this.child.stderr).on("line", (line) => {
			lacksPackage ||= /No module named '?pi_session_memory/.test(line);
			log("worker", line);
		});
		this.exited = new Promise((resolve) => {
			this.child.on("error", () => this.fail("absent", `${command} cannot be run`));
			this.child.on("close", (status, signal) => {
				if (lacksPackage) this.fail("absent", `${command} lacks the pi_session_memory package`);
				this.fail("exited", `the worker exited (${signal ?? status}); see diagnostics.jsonl`);
				resolve();
			});
		});
	}

	async request<M extends keyof Calls>(method: M, leaf: string | null, params: Calls[M]["params"]) {
		if (this.failure) throw this.failure;
		const id = ++this.lastId;
		const answer = new Promise<Pick<Reply, "result" | "error">>((resolve) => this.pending.set(id, resolve));
		this.child.stdin.cork(); // calls that are made together leave together, and wake the worker once
		process.nextTick(() => this.child.stdin.uncork());
		this.child.stdin.write(`${JSON.stringify({ v: VERSION, id, method, leaf, ...params })}\n`);
		const reply = await within(SLOW_METHODS.includes(method) ? SLOW_HUNG_MS : HUNG_MS, answer).catch(() => {
			this.fail("hung", "the worker stopped answering");
			return answer;
		});
		if (reply.error) throw new WorkerError(reply.error.code, reply.error.message);
		return reply.result as Calls[M]["result"];
	}

	/** Entries count as sent at once, since the worker reads its lines in order. If it refuses them, they go again. */
	sync(entries: { id: string }[], after: string | null): void {
		const synced = this.request("sync", entries.at(-1)?.id ?? null, { entries, after });
		this.synced = synced;
		for (const { id } of entries) this.sent.add(id);
		synced
			.catch(() => entries.map(({ id }) => this.sent.delete(id)))
			.finally(() => {
				if (this.synced === synced) this.synced = undefined;
			});
	}

	/** Closing stdin is the only safe way to stop podman while it starts, so force comes after a wait. */
	async close(): Promise<void> {
		this.fail("closed", "the session ended");
		await within(EXIT_MS, this.exited).catch(() => {});
	}

	fail(code: string, message: string): void {
		if (this.failure) return;
		this.failure = new WorkerError(code, message);
		for (const resolve of this.pending.values()) resolve({ error: { code, message } });
		this.child.stdin.destroy();
		within(EXIT_MS, this.exited).catch(() => this.kill());
	}

	private kill(): void {
		const { child, launch } = this;
		for (const stream of [child.stdout, child.stderr]) stream.destroy();
		child.unref();
		const container = launch.container;
		if (container) setTimeout(() => podman(["rm", "-f", "-i", "-t", "0", container]), REMOVE_MS).unref();
		try {
			if (child.pid && !container) process.kill(-child.pid, "SIGKILL");
		} catch {
			// It has just gone by itself.
		}
	}

	private receive(line: string): void {
		if (!line.includes('"v"')) return; // noise from a wrapper command
		try {
			const reply: Reply = JSON.parse(line);
			if (reply.v !== VERSION) this.fail("version", `the worker and the extension differ; ${INSTALL}`);
			this.wantsScan ||= !!reply.rescan;
			this.pending.get(reply.id)?.(reply);
			this.pending.delete(reply.id);
		} catch {
			this.fail("garbled", "the worker sent a broken line");
		}
	}
}
