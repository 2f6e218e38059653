/** Memory for one Pi session. After `close`, its `pi` and `ctx` throw when touched, so late work checks first. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Branch } from "./branch.ts";
import { type Config, loadConfig } from "./config.ts";
import { type WorkerError, within } from "./connection.ts";
import { log } from "./diagnostics.ts";
import { Generation } from "./generation.ts";
import { type Draft, PREFIX } from "./protocol.ts";
import type { Message } from "./replay.ts";
import { Worker } from "./worker.ts";

const DRAIN_MS = 300;

export class Memory {
	readonly config: Config;
	readonly branch: Branch;
	readonly worker: Worker;
	readonly generation: Generation;
	recall: boolean;
	lastError?: string;
	closed = false;
	private readonly pi: ExtensionAPI;
	private readonly ctx: ExtensionContext;
	private readonly warned = new Set<string>();
	private footer?: string;
	private forming?: Promise<void>;
	private wanted?: { force: boolean };

	constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
		const { config, problem } = loadConfig();
		[this.pi, this.ctx, this.config, this.recall] = [pi, ctx, config, config.recall];
		this.branch = new Branch(ctx.sessionManager);
		this.worker = new Worker(config, this.branch, (topic, message) => this.warn(topic, message));
		this.generation = new Generation(pi, ctx, config.generation);
		if (problem) this.warn("config", problem);
	}

	/** The messages of the next request. Whatever the worker does, saved blocks are replayed and the request leaves. */
	async project(messages: Message[]): Promise<Message[]> {
		const [{ replay, leaf }, start] = [this.branch.follow(), performance.now()];
		if (!this.recall && replay.projections.length) this.append("clearing", {});
		try {
			const projections = await this.worker.project(this.recall && replay.due, this.ctx.model?.contextWindow);
			const waitedMs = Math.round(performance.now() - start);
			const ids = projections.flatMap(({ pieces }) => pieces.flatMap((piece) => piece.sources));
			if (this.branch.intact(leaf, ids))
				for (const it of projections) this.append("projection", { ...it, waitedMs });
		} catch (error) {
			this.failed(error);
		}
		return this.closed ? messages : this.branch.follow().replay.apply(messages);
	}

	/** Detached: sends the worker what is new, and runs a formation pass if it says that one is due. */
	catchUp(force = false): void {
		this.wanted = { force: force || !!this.wanted?.force };
		const settled = new Promise((resolve) => setImmediate(resolve)); // Pi stores a message after its event
		if (this.forming) settled.then(() => this.worker.sync()).catch(() => {}); // the pass reports any failure
		this.forming ??= settled
			.then(() => this.form())
			.catch((error) => this.failed(error))
			.finally(() => {
				this.forming = undefined;
				this.showFooter();
			});
	}

	/** Change over to the worker that `/memory setup` has installed. */
	async restart(): Promise<void> {
		this.config.python = loadConfig().config.python;
		await this.worker.retire();
		this.warned.clear();
		this.lastError = undefined;
		await this.worker.sync();
		this.catchUp();
	}

	append(kind: string, data: object): void {
		if (!this.closed) this.pi.appendEntry(PREFIX + kind, { ...data, schemaVersion: 1 });
	}

	showFooter(): void {
		if (this.closed) return;
		const { notes } = this.branch.follow();
		const state = this.worker.connection?.failure ? "no worker" : `${notes} note${notes === 1 ? "" : "s"}`;
		const footer = `memory: ${state}${this.recall ? "" : ", recall off"}`;
		if (footer !== this.footer) this.ctx.ui.setStatus("pi-session-memory", footer);
		this.footer = footer;
	}

	/** Notes that are nearly ready get a moment. The rest are formed when the session is next opened. */
	async close(): Promise<void> {
		this.generation.set(false);
		await within(DRAIN_MS, this.forming ?? Promise.resolve()).catch(() => {});
		this.closed = true;
		await this.worker.close();
	}

	private async form(): Promise<void> {
		const { observeAfterTokens, reflectAfterTokens } = this.config;
		this.generation.unanswered = false;
		while (this.wanted && !this.closed) {
			const asked = { ...this.wanted, generate: !this.generation.obstacle };
			this.wanted = undefined;
			const step = await this.worker.call("form", { observeAfterTokens, reflectAfterTokens, ...asked });
			if (step.warning) this.warn("laya", step.warning);
			if (!step.progress) continue;
			const ids = step.drafts.flatMap((draft) => draft.sources);
			const intact = () => !this.closed && this.branch.intact(step.leaf, ids);
			const drafts: Draft[] = [];
			for (const draft of step.drafts) drafts.push(await this.written(draft, intact));
			if (!step.progress.done || !intact()) this.wanted ??= { force: false };
			if (!intact()) continue;
			for (const draft of drafts) this.store(draft);
			this.append("progress", step.progress);
			this.showFooter();
		}
	}

	/** The draft in the model's words, or as it was on any failure. */
	private async written(draft: Draft, wanted: () => boolean): Promise<Draft> {
		const use = async (text: string, stopReason: string) => {
			const result = await this.worker.call("write", { draft, text, stopReason });
			if (!result.draft) throw new Error(`the model's reply (${stopReason}) was no note`);
			return result.draft;
		};
		try {
			return (draft.prompt && (await this.generation.write(draft.prompt, wanted, use))) || draft;
		} catch (error) {
			this.warn("generation", `${(error as Error).message.trim()}; keeping the quote`);
			return draft;
		}
	}

	private store({ observation, reflection, replaces }: Draft): void {
		if (reflection) this.append("reflection", reflection);
		if (observation) this.append("observation", observation);
		const replacementEntryId = this.branch.leaf;
		for (const old of replaces ?? [])
			this.append("supersession", { status: "superseded", ...old, replacementEntryId });
	}

	private failed(error: unknown): void {
		if (!["waiting", "closed"].includes((error as WorkerError).code)) this.warn("worker", (error as Error).message);
	}

	/** Every warning is logged; the user sees the first on each topic. */
	private warn(topic: string, message: string): void {
		if (this.closed || message === this.lastError) return;
		this.lastError = message;
		log("warning", message);
		if (!this.warned.has(topic)) this.ctx.ui.notify(`Session memory: ${message}`, "warning");
		this.warned.add(topic);
	}
}
