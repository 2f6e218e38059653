/** Commands for what Pi's RPC mode cannot ask for itself. Only pi.py loads this. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function driver(pi: ExtensionAPI): void {
	pi.registerCommand("driver-tree", {
		async handler(entryId, ctx) {
			await ctx.navigateTree(entryId, { summarize: false });
		},
	});
	pi.registerCommand("driver-reload", { handler: (_args, ctx) => ctx.reload() });
}
