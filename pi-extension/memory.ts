/** Memory for one Pi session. After `close`, its `pi` and `ctx` throw when touched, so late work checks first. */

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Branch } from "./branch.ts";
import { type Config, expandHome, loadConfig } from "./config.ts";
import { WorkerError, within } from "./connection.ts";
import { askToShare } from "./consent.ts";
import { log } from "./diagnostics.ts";
import { Generation } from "./generation.ts";
import { Library } from "./library.ts";
import { Ownership } from "./ownership.ts";
import type { Message } from "./placing.ts";
import { Project } from "./project.ts";
import { type Calls, type Changed, type Draft, PREFIX, type Projection, type Projections } from "./protocol.ts";
import type { Terms } from "./replay.ts";
import { isSound } from "./stored.ts";
import { Worker } from "./worker.ts";

const DRAIN_MS = 300;
const LIBRARY_MS = 2000;

export class Memory {
	readonly config: Config;
	readonly branch: Branch;
	readonly project: Project;
	/** The project's other sessions; none with `scope: "session"`. */
	readonly library?: Library;
	readonly worker: Worker;
	readonly generation: Generation;
	recall: boolean;
	lastError?: string;
	closed = false;
	private readonly pi: ExtensionAPI;
	private readonly ctx: ExtensionContext;
	private readonly warned = new Set<string>();
	private readonly ownership: Ownership;
	private readonly closing = new AbortController();
	private readonly asked = new Set<string>();
	private footer?: string;
	private forming?: Promise<void>;
	private wanted?: { force: boolean };
	private ahead?: { situation: string; answer: Promise<Projections | undefined> };

	constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
		const { config, problem } = loadConfig();
		[this.pi, this.ctx, this.config, this.recall] = [pi, ctx, config, config.recall];
		this.branch = new Branch(ctx.sessionManager);
		this.ownership = new Ownership(ctx.sessionManager);
		this.project = new Project(ctx.cwd);
		if (config.scope === "project") this.library = new Library(this.project, ctx.sessionManager);
		this.worker = new Worker(config, this.branch, this.project, (topic, message) => this.warn(topic, message));
		this.generation = new Generation(
			{ appendUsage: (usage) => void (this.mayWrite && pi.appendUsage(usage)) },
			ctx,
			config.generation,
		);
		if (problem) this.warn("config", problem);
		if (this.library) this.project.remember().catch((error) => this.warn("project", error.message));
	}

	/** Who reads the next request. An unknown provider has seen nothing. */
	get provider(): string {
		return this.ctx.model?.provider ?? "";
	}

	/** The messages of the next request. Whatever the worker does, saved additions are replayed and the request leaves. */
	async extend(messages: Message[]): Promise<Message[]> {
		const [{ replay, leaf }, start] = [this.branch.follow(), performance.now()];
		this.ownership.used = true;
		if (!this.recall && replay.projections.length) this.append("clearing", {});
		await this.library?.listed.catch(() => {});
		if (this.closed) return messages;
		const { terms, ahead } = this;
		const { revision, provider = "" } = terms;
		this.ahead = undefined;
		const usable = ahead?.situation === this.situation(terms) && !replay.unreviewed(messages, terms).length;
		const answer = await (usable ? ahead.answer : this.prepare(messages, this.mayAdd));
		if (this.closed) return messages;
		if (answer && this.branch.intact(leaf) && revision === this.terms.revision) {
			const waitedMs = Math.round(performance.now() - start);
			for (const it of answer.projections) this.append("projection", { ...this.present(it), waitedMs });
			if (answer.notice) this.warn("languages", answer.notice);
			if (answer.unshared?.length) this.offerSharing(provider, answer.unshared).catch((error) => this.failed(error));
		}
		const now = this.branch.follow().replay;
		return this.recall ? now.apply(messages, this.terms) : now.scrub(messages, this.terms);
	}

	/** Sends off the call for new tool results, so that the worker reads them while Pi builds its request. */
	async lookAhead(): Promise<void> {
		const [{ replay }, terms] = [this.branch.follow(), this.terms];
		if (replay.fresh !== "result" || !this.mayAdd || replay.unreviewed([], terms).length) return;
		this.ahead = { situation: this.situation(terms), answer: this.prepare([], true) };
		await new Promise(process.nextTick); // by when the call is written
	}

	/** For the summariser, whose request passes no context hook: removed text would return in its summary. */
	async scrub(lists: Message[][]): Promise<Message[][]> {
		this.ownership.used = true;
		await this.prepare(lists.flat(), false);
		return this.closed ? lists : lists.map((messages) => this.branch.follow().replay.scrub(messages, this.terms));
	}

	/** Detached: has the worker index the sessions that are new or have changed. */
	refresh(now = false): Promise<void> {
		const filling = this.closed ? undefined : this.library?.refresh(() => this.worker.sync(), now);
		return Promise.resolve(filling).catch((error) => this.failed(error));
	}

	/** A call that a person or the model waits for. It gives the other sessions a moment to be indexed. */
	async ask<M extends keyof Calls>(method: M, params: Calls[M]["params"]): Promise<Calls[M]["result"]> {
		await within(LIBRARY_MS, this.refresh()).catch(() => {});
		return this.worker.ask(method, params);
	}

	/** A call that changes the project's file. */
	async change<M extends "pin" | "change">(method: M, params: Calls[M]["params"]): Promise<string> {
		const changed = await this.project.change((): Promise<Changed> => this.ask(method, params));
		if (changed.forgetting) this.append("forgetting", changed.forgetting);
		await this.review([], this.terms).catch(() => {}); // the next request asks again
		this.refresh(true);
		return changed.message;
	}

	/** With no worker, an entry of this branch can still be withheld here. */
	async forget(text: string): Promise<string> {
		return this.change("change", { action: "forget", text }).catch((error: Error) => {
			if (this.closed || (this.worker.connection && !this.worker.connection.failure)) throw error;
			const entryId = text.replace(/^[[#]?(?:msg:)?|]$/g, "");
			// The worker would take a second retraction for the one that `unforget` lifted.
			const possible = !!this.branch.get(entryId) && !this.project.file.stored.restored?.includes(`msg:${entryId}`);
			this.ownership.used ||= possible;
			if (!possible || !this.mayWrite) throw new Error(`nothing was forgotten: ${error.message}`);
			this.append("retraction", { entryId });
			return `With no worker, memory withholds msg:${entryId} on this branch only. It stays in Pi's session file.`;
		});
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
		this.refresh(true);
		this.catchUp();
	}

	append(kind: string, data: object): void {
		if (this.mayWrite) this.pi.appendEntry(PREFIX + kind, { ...data, schemaVersion: 1 });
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
	async close(drain = true): Promise<void> {
		this.generation.set(false);
		if (drain) await within(DRAIN_MS, this.forming ?? Promise.resolve()).catch(() => {});
		this.closed = true;
		this.closing.abort();
		await this.worker.close();
	}

	/** A session that was only opened, or that another process has added to, is never written to. */
	private get mayWrite(): boolean {
		const obstacle = this.closed || !this.ownership.used || this.ownership.obstacle;
		if (typeof obstacle === "string") this.warn("shared", obstacle);
		return !obstacle;
	}

	/** Whether the next request has a cue, and there is anything to bring back. */
	private get mayAdd(): boolean {
		const { fresh, hasPast } = this.branch.follow().replay;
		const known = hasPast || this.library?.hasOthers || (fresh === "prompt" && this.project.file.stored.pins?.length);
		return this.recall && !!fresh && !!known && this.mayWrite;
	}

	/** All that an addition depends on. */
	private situation({ revision, provider }: Terms): string {
		return `${this.branch.leaf} ${revision} ${provider} ${this.ctx.model?.contextWindow} ${this.recall}`;
	}

	get terms(): Terms {
		return { revision: this.project.file.stored.revision ?? 0, provider: this.provider };
	}

	/** Has the worker review saved text if that is due, and with `adding`, make new additions. Never throws. */
	private async prepare(messages: Message[], adding: boolean): Promise<Projections | undefined> {
		const [{ replay }, terms] = [this.branch.follow(), this.terms];
		const [provider, window] = [terms.provider, this.ctx.model?.contextWindow];
		let answer: Projections | undefined;
		if (!adding && !replay.unreviewed(messages, terms).length) return undefined;
		const work = this.worker.forRequest(async (left, first) => {
			if (adding && this.library?.hasLostOne) await within(left() / 3, this.refresh(true)).catch(() => {});
			// The session before this one is new to the cache, and is the likeliest to matter.
			if (first) await within(left() / 2, this.library?.filling ?? Promise.resolve()).catch(() => {});
			await this.review(messages, terms);
			// What is left is shared between the index and the answer.
			if (adding) answer = await this.worker.call("project", { provider, window, waitMs: Math.floor(left() / 2) });
			if (adding && !answer?.projections?.every?.(isSound))
				throw new WorkerError("garbled", "the worker sent an unfit block");
		});
		return work.then(
			() => answer,
			(error) => void this.failed(error),
		);
	}

	/** Has the worker review the saved text that needs it, and saves the outcome so that a resume repeats it. */
	private async review(messages: Message[], terms: Terms): Promise<void> {
		const { replay, leaf } = this.branch.follow();
		const ask = async (entryIds: string[]) =>
			(await this.worker.ask("review", { entryIds, provider: terms.provider })).texts;
		const review = await replay.review(messages, terms, ask);
		if (review && !this.closed && this.branch.intact(leaf)) this.append("review", review);
	}

	/** Without the edited files that no longer exist, which the worker cannot see. */
	private present({ pieces, ...rest }: Projection): Projection {
		const exists = (path: string) => existsSync(resolve(this.ctx.cwd, expandHome(path.replace(/^@/, ""))));
		return {
			...rest,
			pieces: pieces.filter(({ path }) => !path || exists(path)).map(({ text, sources }) => ({ text, sources })),
		};
	}

	private async offerSharing(provider: string, others: string[]): Promise<void> {
		if (!this.ctx.hasUI || this.asked.has(provider)) return;
		this.asked.add(provider);
		const allowed = await askToShare(this.ctx, provider, others, this.closing.signal);
		if (allowed !== undefined && !this.closed)
			await this.change("change", { action: allowed ? "share" : "unshare", text: provider });
	}

	private async form(): Promise<void> {
		const { observeAfterTokens, reflectAfterTokens } = this.config;
		this.generation.unanswered = false;
		while (this.wanted && !this.closed) {
			const asked = { ...this.wanted, generate: !this.generation.obstacle };
			this.wanted = undefined;
			if (!this.mayWrite) {
				await this.worker.call("sync", { entries: [], after: null });
				continue; // the session may have come into use meanwhile
			}
			const { revision } = this.terms;
			const step = await this.worker.call("form", { observeAfterTokens, reflectAfterTokens, ...asked });
			if (step.warning) this.warn("laya", step.warning);
			if (!step.progress) continue;
			const intact = () => this.mayWrite && this.branch.intact(step.leaf) && revision === this.terms.revision;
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
