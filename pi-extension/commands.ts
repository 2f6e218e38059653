/** `/memory` and its subcommands. */

import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { expandHome, loadConfig, ownPath } from "./config.ts";
import { hostChecks } from "./launch.ts";
import { dropCache, hasRunIn } from "./library.ts";
import type { Memory } from "./memory.ts";
import { Project } from "./project.ts";
import type { Calls } from "./protocol.ts";
import { setUp } from "./setup.ts";

const STATUS_MS = 3000;
const COMPLETION_MS = 300;
const SLOW_MS = 180_000;

type Run = (memory: Memory, text: string, ctx: ExtensionContext) => string | Promise<string>;
type Subcommand = [about: string, run: Run, takes?: string];
type Topic = Calls["choices"]["params"]["topic"];

const report = async (memory: Memory, topic: Calls["report"]["params"]["topic"], ms?: number) =>
	(await memory.worker.ask("report", { topic, provider: memory.provider }, ms)).text;
const command = (memory: Memory) => memory.worker.connection?.launch.argv.join(" ") ?? "none";

const SUBCOMMANDS: Record<string, Subcommand> = {
	status: ["What memory is doing", status],
	why: ["Why the last prompt got its block, or none", (memory) => report(memory, "why")],
	search: [
		"Search the project's sessions",
		async (m, query) => (await m.ask("search", { query, listed: true })).text,
		"TEXT",
	],
	show: ["Open an entry, a note or a session", show, "ID"],
	notes: ["List the pins and notes", (memory) => report(memory, "notes")],
	pin: ["Give the model a rule, in every session", (memory, text) => memory.change("pin", { text }), "TEXT"],
	forget: ["Withhold an entry, a pin or a text", choosing("forget"), "[ID|TEXT]"],
	unforget: ["Undo a forget", choosing("unforget"), "[ID|TEXT]"],
	"recall on": ["Add memory to requests", (memory) => setRecall(memory, true)],
	"recall off": ["Add nothing to requests", (memory) => setRecall(memory, false)],
	"share on": [
		"Let this provider see what only others have seen",
		(m) => m.change("change", { action: "share", text: m.provider }),
	],
	"share off": ["Keep that from this provider", (m) => m.change("change", { action: "unshare", text: m.provider })],
	on: ["Let your model write notes, once you confirm", (memory) => setGeneration(memory, true)],
	off: ["Stop that; recall goes on", (memory) => setGeneration(memory, false)],
	relink: ["Take over the memory of this project's former folder", relink, "FOLDER"],
	clear: ["Delete the project's cache", clear],
	doctor: ["Check the host, the worker and the models", doctor],
	setup: ["Install a worker: recall, laya, appliance or languages", (_memory, choice) => setUp(choice), "[WORKER]"],
	help: ["List these commands", help],
};

const usage = (name: string) => `/memory ${name} ${SUBCOMMANDS[name]?.[2] ?? ""}`.trimEnd();

export function registerCommand(pi: ExtensionAPI, current: () => Memory): void {
	pi.registerCommand("memory", {
		description: "Session memory: status, why, search, pin, forget, setup, help and more",
		async getArgumentCompletions(prefix) {
			const [, name, typed = ""] = /^(forget|unforget|show) +(\S*)$/.exec(prefix) ?? [];
			const items = name ? await ids(current(), name, typed) : names(prefix);
			return items.length ? items : null;
		},
		async handler(args, ctx) {
			const memory = current();
			const [, name = "", text = ""] = /^((?:recall|share)\s+\S+|\S+)\s*(.*)$/is.exec(args.trim() || "status") ?? [];
			const key = name.toLowerCase().replace(/\s+/, " ");
			const subcommand = Object.hasOwn(SUBCOMMANDS, key) ? SUBCOMMANDS[key] : undefined;
			try {
				if (!subcommand) throw new Error(`there is no /memory ${key}; /memory help lists the commands`);
				if (!subcommand[2]?.startsWith("[") && !!text !== !!subcommand[2]) throw new Error(`use ${usage(key)}`);
				const answer = await subcommand[1](memory, text, ctx);
				if (!memory.closed) ctx.ui.notify(stripVTControlCharacters(answer), "info");
			} catch (error) {
				if (!memory.closed) ctx.ui.notify(`Session memory: ${(error as Error).message}`, "error");
			}
			memory.showFooter();
		},
	});
}

function names(prefix: string) {
	const matches = Object.entries(SUBCOMMANDS).filter(([name]) => name.startsWith(prefix) && name !== prefix);
	return matches.map(([label, [description, , takes]]) => ({
		label,
		description,
		value: takes ? `${label} ` : label,
	}));
}

/** Enter picks an open suggestion, so there is one only while a part of an id has been typed. */
async function ids(memory: Memory, name: string, typed: string) {
	const topic = name === "unforget" ? name : "forget";
	const offered = typed && (await memory.worker.ask("choices", { topic }, COMPLETION_MS).catch(() => undefined));
	const starts = (id: string) =>
		[id, id.slice(id.indexOf(":") + 1)].some((form) => form !== typed && form.startsWith(typed));
	const choices = offered ? offered.choices.filter(({ id }) => starts(id)) : [];
	return choices.map(({ id, about }) => ({
		label: id,
		description: stripVTControlCharacters(about),
		value: `${name} ${id}`,
	}));
}

function help(): string {
	const rows = Object.entries(SUBCOMMANDS).map(([name, [about]]) => [usage(name), about] as const);
	const width = Math.max(...rows.map(([form]) => form.length));
	return rows.map(([form, about]) => `${form.padEnd(width)}  ${about}`).join("\n");
}

async function status(memory: Memory): Promise<string> {
	const inside = await report(memory, "status", STATUS_MS).catch((error: Error) => `Worker state: ${error.message}`);
	const { project, library, worker } = memory;
	const volume = worker.connection?.launch.volume;
	const place = volume ? `the podman volume ${volume}` : worker.localCache;
	return [
		`Recall: ${memory.recall ? "on" : "off"}`,
		`Generation: ${memory.generation.status}`,
		`Config: ${ownPath("config.json")}`,
		`Cadence: observe after ${memory.config.observeAfterTokens} tokens, reflect after ${memory.config.reflectAfterTokens}`,
		`Project: ${project.root}${library ? "" : '; with scope "session", no other session is read'}`,
		`Project file: ${project.path}`,
		`Worker: ${command(memory)}`,
		inside.replace(/^Cache: [\d.]+ MB/m, (size) => `${size} in ${place}`),
		...(library?.headless.slice(0, 5).map((path) => `Skipped: ${basename(path)}: it has no session header`) ?? []),
		`Last error: ${memory.lastError ?? "none"}`,
	].join("\n");
}

async function doctor(memory: Memory): Promise<string> {
	const { problem } = loadConfig();
	const inside = await report(memory, "doctor", SLOW_MS).then(
		(text) => `ok   worker: ${command(memory)}\n${text}`,
		(error: Error) => `FAIL worker: ${error.message}`,
	);
	const config = problem ? `FAIL config: ${problem}; mend it, then /reload` : "ok   config";
	return [config, ...(await hostChecks(memory.worker.connection)), inside].join("\n");
}

/** Without the wrapper, which is for the model. */
async function show(memory: Memory, entryId: string): Promise<string> {
	const { text } = await memory.ask("hydrate", { entryId });
	return text.split("\n").slice(2, -1).join("\n");
}

/** With no argument, it offers a list. */
function choosing(topic: Topic): Run {
	return async (memory, typed, ctx) => {
		let text = typed;
		if (!text) {
			const { choices } = await memory.ask("choices", { topic });
			if (!choices.length) return `There is nothing to ${topic}.`;
			const rows = choices.map(({ id, about }) => stripVTControlCharacters(`${id}  ${about}`));
			text = (await ctx.ui.select(`What should memory ${topic}?`, rows))?.split(" ", 1)[0] ?? "";
		}
		if (!text) return "Nothing was changed.";
		return topic === "forget" ? memory.forget(text) : memory.change("change", { action: topic, text });
	};
}

async function relink(memory: Memory, typed: string, ctx: ExtensionContext): Promise<string> {
	const path = resolve(ctx.cwd, expandHome(typed.replace(/^(["'])(.*)\1$/, "$2")));
	if (existsSync(path)) throw new Error(`${path} still exists, so it is a project of its own`);
	const { folder, key, text: other } = Project.former(path);
	await memory.library?.listed;
	if (!other && !hasRunIn(folder)) throw new Error(`no session has run in ${path}`);
	const message = await memory.change("change", { action: "link", text: folder, other });
	if (key !== memory.project.key) await dropCache(key);
	return message;
}

async function clear(memory: Memory): Promise<string> {
	if (memory.library) memory.library.paused = true;
	const done = memory.library && (await memory.worker.ask("clear", {}, SLOW_MS).catch(() => undefined));
	await dropCache(memory.project.key); // what another kind of worker, or another scope, has left
	return done?.text ?? "Deleted any cache of this project.";
}

function setRecall(memory: Memory, on: boolean): string {
	memory.recall = on;
	return `Recall is ${on ? "on" : "off"} for this session.`;
}

function setGeneration(memory: Memory, on: boolean): string {
	memory.generation.set(on);
	const recall = memory.recall ? " Recall is still on; /memory recall off stops it." : "";
	return `Generation: ${memory.generation.status}.${on ? " Nothing is sent unless you confirm." : recall}`;
}
