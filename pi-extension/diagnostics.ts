/** diagnostics.jsonl: warnings and the worker's stderr, never session text. The newer half stays when it is full. */

import { appendFileSync, chmodSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { ownPath } from "./config.ts";

const MAX_BYTES = 256 * 1024;
const MAX_MESSAGE_CHARS = 1000;

export function log(source: "warning" | "worker" | "setup", message: string): void {
	const path = ownPath("diagnostics.jsonl");
	const line = { time: new Date().toISOString(), source, message: message.slice(0, MAX_MESSAGE_CHARS) };
	try {
		mkdirSync(dirname(path), { recursive: true });
		appendFileSync(path, `${JSON.stringify(line)}\n`, { mode: 0o600 });
		chmodSync(path, 0o600);
		if (statSync(path).size > MAX_BYTES) {
			const all = readFileSync(path);
			writeFileSync(path, all.subarray(all.indexOf("\n", all.length - MAX_BYTES / 2) + 1));
		}
	} catch {
		// A full or read-only disk must not cost the user a request.
	}
}
