/** Whether an installed worker was built from the code that came with this extension. `pi update` changes only that. */

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { ownPath } from "./config.ts";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
const SOURCES = ["appliance/pi_session_memory", "deploy/locks"];

export const localPython = (): string => ownPath("venv/bin/python");

/** Which choice of `/memory setup` makes a worker, and the digest of the code that it was built from. */
interface Built {
	worker: string;
	source?: string;
}

/** What to tell the user, unless the worker is current. */
export function outdated({ worker, source }: Built): string | undefined {
	if (!SOURCES.every((folder) => existsSync(join(ROOT, folder))) || source === sourceDigest()) return undefined;
	return `the worker is from another version of the extension; \`/memory setup ${worker}\` replaces it`;
}

export function localRecord(): Built {
	try {
		return { ...JSON.parse(readFileSync(ownPath("venv/installed.json"), "utf8")) };
	} catch {
		return { worker: existsSync(ownPath("venv/bin/torchrun")) ? "laya" : "recall" };
	}
}

/** The same as `digest` in deploy/source.py. */
function sourceDigest(): string {
	const names = SOURCES.flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true }))
		.filter((entry) => entry.isFile())
		.map((entry) => relative(ROOT, join(entry.parentPath, entry.name)))
		.filter((name) => !name.includes("/.") && !name.includes("/__pycache__/"));
	const total = createHash("sha256");
	for (const name of names.sort()) total.update(`${name}\0`).update(readFileSync(join(ROOT, name)));
	return total.digest("hex");
}
