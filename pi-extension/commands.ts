/** `/memory` and its subcommands. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { loadConfig, ownPath } from "./config.ts";
import { hostChecks } from "./launch.ts";
import type { Memory } from "./memory.ts";
import type { Calls, Observation } from "./protocol.ts";
import { setUp } from "./setup.ts";
import { NOTE_KINDS, stored } from "./stored.ts";

const STATUS_MS = 3000;
const DOCTOR_MS = 180_000;

type Subcommand = [about: string, run: (memory: Memory, text: string) => string | Promise<string>, takes?: string];

const report = async (memory: Memory, topic: Calls["report"]["params"]["topic"], ms?: number) =>
	(await memory.worker.ask("report", { topic }, ms)).text;
const command = (memory: Memory) => memory.worker.connection?.launch.argv.join(" ") ?? "none";

const SUBCOMMANDS: Record<string, Subcommand> = {
	status: ["What memory is doing", status],
	why: ["Why the last prompt got its block, or none", (memory) => report(memory, "why")],
	notes: ["List the notes", (memory) => report(memory, "notes")],
	search: ["Search this session", async (m, query) => (await m.worker.ask("search", { query })).text, "TEXT"],
	pin: ["Keep a note in every working set", pin, "TEXT"],
	forget: ["Stop bringing back a note or an entry", forget, "ID"],
	"recall on": ["Add blocks to requests", (memory) => setRecall(memory, true)],
	"recall off": ["Add nothing to requests", (memory) => setRecall(memory, false)],
	on: ["Let your model write notes, once you confirm", (memory) => setGeneration(memory, true)],
	off: ["Keep notes as quotes", (memory) => setGeneration(memory, false)],
	doctor: ["Check the host, the worker and the models", doctor],
	setup: ["Install a worker", (_memory, choice) => setUp(choice), "[recall|laya|appliance|languages]"],
};

export function registerCommand(pi: ExtensionAPI, current: () => Memory): void {
	const usage = Object.entries(SUBCOMMANDS).map(([name, [, , takes]]) => (takes ? `${name} ${takes}` : name));
	pi.registerCommand("memory", {
		description: "Session memory: status, why, notes, search, pin, forget, recall, on, off, doctor, setup",
		getArgumentCompletions(prefix) {
			const matches = Object.entries(SUBCOMMANDS).filter(([name]) => name.startsWith(prefix) && name !== prefix);
			const items = matches.map(([label, [description, , takes]]) => ({
				label,
				description,
				value: takes ? `${label} ` : label,
			}));
			return items.length ? items : null;
		},
		async handler(args, ctx) {
			const memory = current();
			const [, name = "", text = ""] = /^(recall\s+\S+|\S+)\s*(.*)$/s.exec(args.trim() || "status") ?? [];
			const key = name.toLowerCase().replace(/\s+/, " ");
			const subcommand = Object.hasOwn(SUBCOMMANDS, key) ? SUBCOMMANDS[key] : undefined;
			try {
				const fits = subcommand?.[2]?.startsWith("[") || !!text === !!subcommand?.[2];
				if (!subcommand || !fits) throw new Error(`use /memory ${usage.join(" | ")}`);
				const answer = await subcommand[1](memory, text);
				if (!memory.closed) ctx.ui.notify(answer, "info");
			} catch (error) {
				if (!memory.closed) ctx.ui.notify(`Session memory: ${(error as Error).message}`, "error");
			}
			memory.showFooter();
		},
	});
}

async function status(memory: Memory): Promise<string> {
	const inside = await report(memory, "status", STATUS_MS).catch((error: Error) => `Worker state: ${error.message}`);
	return [
		`Recall: ${memory.recall ? "on" : "off"}`,
		`Generation: ${memory.generation.status}`,
		`Config: ${ownPath("config.json")}`,
		`Cadence: observe after ${memory.config.observeAfterTokens} tokens, reflect after ${memory.config.reflectAfterTokens}`,
		`Worker: ${command(memory)}`,
		inside,
		`Last error: ${memory.lastError ?? "none"}`,
	].join("\n");
}

async function doctor(memory: Memory): Promise<string> {
	const { problem } = loadConfig();
	const inside = await report(memory, "doctor", DOCTOR_MS).then(
		(text) => `ok   worker: ${command(memory)}\n${text}`,
		(error: Error) => `FAIL worker: ${error.message}`,
	);
	const config = problem ? `FAIL config: ${problem}; mend it, then /reload` : "ok   config";
	return [config, ...(await hostChecks(memory.worker.connection)), inside].join("\n");
}

async function pin(memory: Memory, text: string): Promise<string> {
	memory.append("pin", await memory.worker.ask("pin", { text }));
	return `Pinned as ${memory.branch.leaf}.`;
}

function forget(memory: Memory, typed: string): string {
	const entryId = typed.replace(/[[\]#]/g, "");
	const entry = memory.branch.get(entryId);
	const note = stored<Partial<Observation>>(entry, ...NOTE_KINDS);
	if (!entry || (entry.type === "custom" && !note)) throw new Error("no note or message on this branch has that id");
	memory.append("retraction", { entryId, sourceEntryIds: note?.sourceEntryIds, quote: note?.quote ?? note?.text });
	return `Memory will not bring back ${entryId} again. It stays in Pi's session file.`;
}

function setRecall(memory: Memory, on: boolean): string {
	memory.recall = on;
	return `Recall is ${on ? "on" : "off"} for this session.`;
}

function setGeneration(memory: Memory, on: boolean): string {
	memory.generation.set(on);
	return `Generation: ${memory.generation.status}.${on ? " Nothing is sent unless you confirm." : ""}`;
}
