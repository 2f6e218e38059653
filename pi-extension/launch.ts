/** Which command runs the worker, and what the host's podman can do. */

import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Config } from "./config.ts";

export interface Launch {
	argv: string[];
	interpreter?: boolean;
	container?: string;
}

export const INSTALL = "run `./nox -s install`, or `./nox -s install -- --local`, in the pi-session-memory folder";
const STOPPED = "the podman machine is stopped; run `podman machine start`";

const image = () => process.env.PI_SESSION_MEMORY_IMAGE || "localhost/pi-session-memory:latest";
const python = (path: string): Launch => ({
	argv: [path.replace(/^~(?=\/)/, homedir()), "-m", "pi_session_memory", "worker"],
	interpreter: true,
});

/** The commands to try, in order. Anything that the user should know about one passed over joins `skipped`. */
export async function* launches(config: Config, skipped: string[], signal: AbortSignal): AsyncGenerator<Launch> {
	if (process.env.PI_SESSION_MEMORY_PYTHON) yield python(process.env.PI_SESSION_MEMORY_PYTHON);
	if (config.worker) yield { argv: config.worker };
	if (config.python) yield python(config.python);
	const held = await podman(["image", "exists", image()], signal);
	if (held.status === 0) {
		const hardened = readFileSync(new URL("podman-run.args", import.meta.url), "utf8")
			.trim()
			.split(/\r?\n/);
		const container = `pi-session-memory-${randomUUID().slice(0, 8)}`;
		yield { argv: ["podman", ...hardened, "--name", container, image(), "worker"], container };
	} else if (held.status !== 1 && held.status !== "ENOENT") skipped.push(held.output);
	yield python("python3.11");
}

export function podman(args: string[], signal?: AbortSignal): Promise<{ status: unknown; output: string }> {
	return new Promise((resolve) => {
		execFile("podman", args, { cwd: getAgentDir(), timeout: 10_000, signal }, (error, stdout, stderr) => {
			const failure = /cannot connect to podman|podman machine/i.test(stderr) ? STOPPED : undefined;
			const output = error ? (failure ?? `podman failed: ${stderr.trim().split("\n").at(-1)}`) : stdout.trim();
			resolve({ status: error ? error.code : 0, output });
		});
	});
}

/** One line for each check. Podman is only needed where no local worker is configured. */
export async function hostChecks(config: Config): Promise<string[]> {
	const miss = process.env.PI_SESSION_MEMORY_PYTHON || config.worker || config.python ? "note" : "FAIL";
	const info = await podman(["info", "--format", "{{.Store.GraphDriverName}}"]);
	if (info.status === "ENOENT")
		return [`${miss} podman: not installed; install it for the appliance, then ${INSTALL}`];
	if (info.status !== 0) return [`${miss} podman: ${info.output}`];
	const vfs = 'vfs copies the image at every start; set driver = "overlay" in containers/storage.conf';
	const held = (await podman(["image", "exists", image()])).status === 0;
	return [
		"ok   podman: running",
		info.output === "vfs" ? `${miss} storage driver: ${vfs}` : `ok   storage driver: ${info.output}`,
		held ? `ok   image: ${image()}` : `${miss} image: ${image()} is missing; ${INSTALL}`,
	];
}
