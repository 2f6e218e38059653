/** Asks once whether a provider may see text that, so far, only others have. No request waits for the answer. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

// No comes first, so that a stray Enter cannot consent.
const CHOICES = ["No", "Yes, for this project"];

/** Undefined if the question was dismissed. */
export async function askToShare(ctx: ExtensionContext, provider: string, others: string[], signal: AbortSignal) {
	const question =
		`Let ${provider} see excerpts from this project's other sessions?\n` +
		`Some of them went only to ${others.join(", ")}. Until you allow it, session memory keeps those out.`;
	const choice = await ctx.ui.select(question, CHOICES, { signal });
	return choice === undefined ? undefined : choice === CHOICES[1];
}
