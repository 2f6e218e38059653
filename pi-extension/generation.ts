/** The only code that sends anything to a provider, and the switch, consent and cap that guard it. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Prompt } from "./protocol.ts";

const USAGE_KIND = "pi-session-memory";
const MAX_REQUESTS = 40;
const MAX_FAILURES_IN_A_ROW = 3;
const REQUEST_MS = 60_000;
const DIALOG_MS = 120_000;
// No comes first, so that a stray Enter cannot consent.
const CHOICES = ["No", "Yes, for this session"];

export class Generation {
	/** The user let the question lapse, so this pass does not ask again. */
	unanswered = false;
	private readonly pi: ExtensionAPI;
	private readonly ctx: ExtensionContext;
	private switchedOn?: AbortController;
	private consent?: string;
	private declined = false;
	private failures = 0;
	private requests = 0;
	private tokens = 0;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, on: boolean) {
		this.pi = pi;
		this.ctx = ctx;
		this.set(on);
		for (const entry of ctx.sessionManager.getEntries()) {
			if (entry.type !== "usage" || entry.kind !== USAGE_KIND) continue;
			this.requests++;
			this.tokens += entry.usage?.totalTokens ?? 0;
		}
	}

	set(on: boolean): void {
		this.failures = 0;
		if (on) this.switchedOn ??= new AbortController();
		else {
			this.switchedOn?.abort();
			[this.switchedOn, this.consent] = [undefined, undefined];
		}
	}

	/** Why nothing can be sent now, if that is so. */
	get obstacle(): string | undefined {
		if (!this.switchedOn) return "off";
		if (this.declined) return "on, but you declined for this session";
		if (!this.ctx.hasUI) return "on, but there is no UI to confirm in";
		if (this.requests >= MAX_REQUESTS) return "on, but the cap is reached";
		if (this.failures >= MAX_FAILURES_IN_A_ROW)
			return `stopped after ${this.failures} failures; /memory on tries again`;
		return undefined;
	}

	get status(): string {
		const state = this.obstacle ?? (this.consent ? `on, confirmed for ${this.consent}` : "on, not confirmed yet");
		return `${state}; ${this.requests} of ${MAX_REQUESTS} requests, ${this.tokens} tokens`;
	}

	/** Runs `use` on the model's reply, if one may be asked for. Whatever that throws counts as a failure. */
	async write<T>(prompt: Prompt, wanted: () => boolean, use: (text: string, stop: string) => Promise<T>) {
		const signal = this.switchedOn?.signal;
		const model = signal && this.ctx.model;
		if (!signal || !model || this.obstacle || !wanted()) return undefined;
		const name = `${model.provider}/${model.id}`;
		if (this.consent !== name && !(await this.confirm(name, signal))) return undefined;
		if (`${this.ctx.model?.provider}/${this.ctx.model?.id}` !== name || !wanted()) return undefined;

		this.requests++;
		const reply = await this.ctx.modelRegistry.complete(
			model,
			{ systemPrompt: prompt.system, messages: [{ role: "user", content: prompt.text, timestamp: Date.now() }] },
			{
				maxTokens: prompt.maxTokens,
				cacheRetention: "none",
				signal: AbortSignal.any([signal, AbortSignal.timeout(REQUEST_MS)]),
			},
		);
		this.tokens += reply.usage.totalTokens;
		this.pi.appendUsage({ kind: USAGE_KIND, provider: model.provider, model: model.id, usage: reply.usage });
		if (signal.aborted) return undefined;
		this.failures++;
		// A provider's message may quote the request, so only its status code is kept.
		if (reply.stopReason === "error")
			throw new Error(`${name} gave an error ${/^\d{3}\b/.exec(reply.errorMessage ?? "") ?? ""}`);
		const result = await use(
			reply.content.map((it) => (it.type === "text" ? it.text : "")).join(""),
			reply.stopReason,
		);
		this.failures = 0;
		return result;
	}

	private async confirm(name: string, signal: AbortSignal): Promise<boolean> {
		this.consent = undefined;
		if (this.unanswered) return false;
		const question =
			`Let ${name} write session memory notes?\nThis sends it the statements from this session that were chosen ` +
			`to be kept, and notes made from them, with credentials masked: at most ${MAX_REQUESTS} small requests, at your cost.`;
		const choice = await this.ctx.ui.select(question, CHOICES, { signal, timeout: DIALOG_MS });
		this.declined = choice === CHOICES[0];
		this.unanswered = choice === undefined;
		if (choice === CHOICES[1] && !signal.aborted) this.consent = name;
		return this.consent === name;
	}
}
