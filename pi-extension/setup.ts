/** `/memory setup`: runs deploy/install.py in the background, shows its progress, and starts the worker that it made. */

import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { ownPath } from "./config.ts";
import { log } from "./diagnostics.ts";
import { localRecord, ROOT } from "./installed.ts";
import { image } from "./launch.ts";
import type { Memory } from "./memory.ts";

const STATUS_KEY = "pi-session-memory-setup";
const PROGRESS_CHARS = 80;
const FAILURE_LINES = 6;
const INSTALLER = 'python=$(sh "$0") && exec "$python" -B -P -m deploy.install --from-pi "$@"';

interface Choice {
	gives: string;
	downloads: string;
	options: () => string[];
}

const CHOICES: Record<string, Choice> = {
	recall: {
		gives: "recall and notes",
		downloads: "about 90 MB: Python packages from PyPI, and the embedder from Hugging Face",
		options: () => ["--local", "--no-laya"],
	},
	laya: {
		gives: "the same, with Laya to judge notes; fitting it takes minutes of CPU",
		downloads: "about 1.2 GB: Python packages from PyPI, torch from PyTorch, and two models from Hugging Face",
		options: () => ["--local"],
	},
	appliance: {
		gives: "all of it in a podman image that has no network",
		downloads:
			"about 1.5 GB: all that `laya` and `languages` do, a base image from Docker Hub, and Laya's code from GitHub",
		// `pi update` clears the extension's folder of all that git ignores, so the inputs are kept in ours.
		options: () => [`--tag=${image()}`, `--inputs=${ownPath("inputs")}`],
	},
	languages: {
		gives: "recall in languages other than English, for a local worker",
		downloads: "about 230 MB: a second embedder from Hugging Face, after `recall` if there is no worker",
		options: () => ["--local", "--languages", ...(localRecord().worker === "laya" ? [] : ["--no-laya"])],
	},
};

interface State {
	/** The session that is open now, which need not be the one that began the setup. */
	session?: { ctx: ExtensionContext; memory: () => Memory };
	running?: { choice: string; stop: () => void };
}

// Module variables do not outlive /reload, and a setup does.
const shared = globalThis as { piSessionMemorySetup?: State };
shared.piSessionMemorySetup ??= {};
const state = shared.piSessionMemorySetup;

export function registerSetup(pi: ExtensionAPI, memory: () => Memory): void {
	pi.on("session_start", (_event, ctx) => {
		state.session = { ctx, memory };
	});
	pi.on("session_shutdown", ({ reason }) => {
		state.session = undefined;
		if (reason === "quit") state.running?.stop();
	});
}

/** Returns once the installer has started. With no UI, Pi would exit then, so it returns when that has ended. */
export async function setUp(typed: string): Promise<string> {
	const name = typed.toLowerCase() || (await ask());
	if (name === undefined) return `Nothing was installed. ${usage()}`;
	const choice = Object.hasOwn(CHOICES, name) ? CHOICES[name] : undefined;
	if (!choice) throw new Error(usage());
	if (state.running) throw new Error(`\`/memory setup ${state.running.choice}\` is still running`);
	if (name === "languages" && state.session?.memory().worker.connection?.launch.container)
		return "The appliance already has the embedder for other languages.";
	const plan = `Setting up ${name}. It downloads ${choice.downloads}.`;
	const waits = !state.session?.ctx.hasUI;
	if (waits) tell(plan, "info");
	const done = install(name, choice).catch((error: Error) =>
		tell(`Session memory: setup failed, and any worker that you had stays.\n${error.message}`, "error"),
	);
	if (waits) await done;
	return `${plan} You can go on working; the footer shows its progress.`;
}

const usage = () => `Use /memory setup ${Object.keys(CHOICES).join(" | ")}`;

async function ask(): Promise<string | undefined> {
	const lines = Object.entries(CHOICES).map(([name, it]) => `${name}: ${it.gives}. Downloads ${it.downloads}`);
	return (await state.session?.ctx.ui.select("Which worker should session memory install?", lines))?.split(":")[0];
}

async function install(name: string, choice: Choice): Promise<void> {
	try {
		const said = await runInstaller(name, choice.options());
		try {
			await state.session?.memory().restart();
			tell(`Session memory is set up, and its worker is running.\n${said}`, "info");
		} catch (error) {
			tell(`Session memory is set up, but its worker did not start: ${(error as Error).message}`, "error");
		}
	} finally {
		state.running = undefined;
		state.session?.ctx.ui.setStatus(STATUS_KEY, undefined);
	}
}

/** What the installer has to say. It ends, with all that it started, when its stdin closes. */
function runInstaller(name: string, options: string[]): Promise<string> {
	const argv = ["-c", INSTALLER, join(ROOT, "deploy", "find-python.sh"), ...options];
	const env = { ...process.env, PYTHONPATH: ROOT, PI_CODING_AGENT_DIR: getAgentDir() };
	const child = spawn("sh", argv, { cwd: ROOT, env, detached: true });
	state.running = { choice: name, stop: () => child.stdin.destroy() };
	const said: string[] = [];
	let last: string[] = [];
	createInterface(child.stdout).on("line", (line) => said.push(line));
	createInterface(child.stderr).on("line", (line) => {
		if (!line.trim()) return;
		last = [...last, line].slice(-FAILURE_LINES);
		log("setup", line);
		state.session?.ctx.ui.setStatus(STATUS_KEY, `memory setup: ${line.trim().slice(0, PROGRESS_CHARS)}`);
	});
	return new Promise((resolve, reject) => {
		child.on("error", reject);
		child.on("close", (status, signal) => {
			if (status === 0) resolve(said.join("\n"));
			else reject(new Error([...said, ...(signal ? [`It was ended by ${signal}.`] : last)].join("\n")));
		});
	});
}

function tell(message: string, level: "info" | "error"): void {
	if (state.session?.ctx.hasUI) state.session.ctx.ui.notify(message, level);
	else if (state.session) console.error(message);
}
