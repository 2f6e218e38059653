/** The user's config.json. It is only ever read, and only from Pi's agent folder: it names a command to run. */

import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

export interface Config {
	generation: boolean;
	recall: boolean;
	scope: "project" | "session";
	observeAfterTokens: number;
	reflectAfterTokens: number;
	worker?: string[];
	python?: string;
}

const MAX_BYTES = 16 * 1024;
const DEFAULTS: Config = {
	generation: false,
	recall: true,
	scope: "project",
	observeAfterTokens: 10_000,
	reflectAfterTokens: 20_000,
};

type Rule = [expected: string, holds: (value: unknown) => boolean];
const isText = (value: unknown) => typeof value === "string" && !value.includes("\0");
const FLAG: Rule = ["true or false", (value) => typeof value === "boolean"];
const COUNT: Rule = ["an integer of at least 1", (value) => Number.isSafeInteger(value) && (value as number) >= 1];
const RULES: Record<keyof Config, Rule> = {
	generation: FLAG,
	recall: FLAG,
	scope: ['"project" or "session"', (value) => value === "project" || value === "session"],
	observeAfterTokens: COUNT,
	reflectAfterTokens: COUNT,
	worker: ["an array of strings", (value) => Array.isArray(value) && !!value[0] && value.every(isText)],
	python: ["a path", (value) => !!value && isText(value)],
};

export const ownPath = (name: string): string => join(getAgentDir(), "pi-session-memory", name);

export const expandHome = (path: string): string => path.replace(/^~(?=\/)/, () => homedir());

export function loadConfig(): { config: Config; problem?: string } {
	const path = ownPath("config.json");
	const config = { ...DEFAULTS };
	const problems: string[] = [];
	try {
		for (const [key, value] of Object.entries(readObject(path, config))) {
			const rule = Object.hasOwn(RULES, key) ? RULES[key as keyof Config] : undefined;
			if (rule?.[1](value)) Object.assign(config, { [key]: value });
			else if (key === "scope") {
				config.scope = "session"; // a slip must not widen what is read
				problems.push(`"scope" must be ${rule?.[0]}, so it is taken as "session"`);
			} else
				problems.push(rule ? `"${key}" must be ${rule[0]}, so it has its default` : `"${key}" is not a known key`);
		}
	} catch (error) {
		problems.push(`${(error as Error).message}; using the defaults`);
	}
	return { config, problem: problems.length ? `${path}: ${problems.join("; ")}` : undefined };
}

/** A broken file that seems to narrow the scope still does so in `config`. */
function readObject(path: string, config: Config): object {
	const stat = statSync(path, { throwIfNoEntry: false });
	if (!stat) return {};
	if (!stat.isFile()) throw new Error("not a file");
	if (stat.size > MAX_BYTES) throw new Error("over 16 KiB");
	const text = new TextDecoder().decode(readFileSync(path));
	if (!text.trim()) throw new Error("empty");
	let value: unknown;
	try {
		value = JSON.parse(text);
	} catch (error) {
		if (/scope\W+session/.test(text.replaceAll("\0", ""))) config.scope = "session";
		// The parser's own message quotes the file, where a worker command may hold a secret.
		throw new Error(`not valid JSON in UTF-8 ${/\(line .*\)$/.exec((error as Error).message)?.[0] ?? ""}`.trim());
	}
	if (typeof value !== "object" || value === null || Array.isArray(value)) throw new Error("not a JSON object");
	return value;
}
