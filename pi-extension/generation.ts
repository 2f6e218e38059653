/** The only code that sends anything to a provider, and the switch, consent and cap that guard it. */

import { type Api, getSupportedThinkingLevels, type Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Prompt } from "./protocol.ts";

const USAGE_KIND = "pi-session-memory";
const MAX_REQUESTS = 40;
const MAX_FAILURES_IN_A_ROW = 3;
const REQUEST_MS = 60_000;
// For a model that cannot stop thinking, whose thoughts count against the reply's limit.
const THINKING_TOKENS = 2048;
const VIRTUAL_API = "pi-virtual";
const DIALOG_MS = 120_000;
// No comes first, so that a stray Enter cannot consent.
const CHOICES = ["No", "Yes, for this session"];

const nameOf = (model: Model<Api> | undefined) => `${model?.provider}/${model?.id}`;

export class Generation {
	/** The user let the question lapse, so this pass does not ask again. */
	unanswered = false;
	private readonly pi: Pick<ExtensionAPI, "appendUsage">;
	private readonly ctx: ExtensionContext;
	private switchedOn?: AbortController;
	private readonly consent = new Set<string>();
	private declined = false;
	private failures = 0;
	private requests = 0;
	private tokens = 0;

	constructor(pi: Pick<ExtensionAPI, "appendUsage">, ctx: ExtensionContext, on: boolean) {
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
			this.switchedOn = undefined;
			this.consent.clear();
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
		const confirmed = [...this.consent].join(", ");
		const state = this.obstacle ?? (confirmed ? `on, confirmed for ${confirmed}` : "on, not confirmed yet");
		return `${state}; ${this.requests} of ${MAX_REQUESTS} requests, ${this.tokens} tokens`;
	}

	/** Runs `use` on the model's reply, if one may be asked for. Whatever that throws counts as a failure. */
	async write<T>(prompt: Prompt, wanted: () => boolean, use: (text: string, stop: string) => Promise<T>) {
		const signal = this.switchedOn?.signal;
		const model = signal && wanted() ? this.recipient() : undefined;
		if (!signal || !model || this.obstacle) return undefined;
		const name = nameOf(model);
		if (!this.consent.has(name) && !(await this.confirm(name, signal))) return undefined;
		if (!wanted() || nameOf(this.recipient()) !== name) return undefined;

		this.requests++;
		const [least = "off"] = getSupportedThinkingLevels(model);
		const reasoning = least === "off" ? undefined : least;
		const stream = this.ctx.modelRegistry.streamSimple(
			model,
			{ systemPrompt: prompt.system, messages: [{ role: "user", content: prompt.text, timestamp: Date.now() }] },
			{
				reasoning,
				maxTokens: prompt.maxTokens && prompt.maxTokens + (reasoning ? THINKING_TOKENS : 0),
				cacheRetention: "none",
				signal: AbortSignal.any([signal, AbortSignal.timeout(REQUEST_MS)]),
			},
		);
		const reply = await stream.result();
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

	/**
	 * The selected model. A virtual one could route the text anywhere, so that consent could name no recipient:
	 * the model that last answered for it is called instead.
	 */
	private recipient(): Model<Api> | undefined {
		const { model, modelRegistry, sessionManager } = this.ctx;
		if (model?.api !== VIRTUAL_API) return model;
		const answered = sessionManager
			.getBranch()
			.flatMap((entry) => (entry.type === "message" && entry.message.role === "assistant" ? [entry.message] : []))
			.findLast(({ stopReason }) => stopReason !== "error" && stopReason !== "aborted");
		const physical = answered && modelRegistry.find(answered.provider, answered.model);
		return physical?.api === VIRTUAL_API ? undefined : physical;
	}

	private async confirm(name: string, signal: AbortSignal): Promise<boolean> {
		if (this.unanswered) return false;
		const question =
			`Let ${name} write session memory notes?\nThis sends it the statements from this session that were chosen ` +
			`to be kept, and notes made from them, with credentials masked: at most ${MAX_REQUESTS} small requests, at your cost.`;
		const choice = await this.ctx.ui.select(question, CHOICES, { signal, timeout: DIALOG_MS });
		this.declined = choice === CHOICES[0];
		this.unanswered = choice === undefined;
		if (choice === CHOICES[1] && !signal.aborted) this.consent.add(name);
		return this.consent.has(name);
	}
}
