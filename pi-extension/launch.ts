/** Which command runs the worker, and what the host's podman can do. */

import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { type Config, expandHome } from "./config.ts";
import { localPython, localRecord, outdated } from "./installed.ts";

export interface Launch {
	argv: string[];
	interpreter?: boolean;
	container?: string;
	/** The named volume that holds the project's cache, at VOLUME_PATH. */
	volume?: string;
	/** Set if the worker was built from other code than this extension came with: says how to replace it. */
	outdated?: string;
}

export const INSTALL = "run `/memory setup`";
export const VOLUME_PATH = "/cache";
const STOPPED = "the podman machine is stopped; run `podman machine start`";
const SOURCE_LABEL = '{{index .Labels "pi-session-memory.source"}}';

export const volumeOf = (projectKey: string) => `pi-session-memory-${projectKey}`;
export const image = () => process.env.PI_SESSION_MEMORY_IMAGE || "localhost/pi-session-memory:latest";

function python(named: string): Launch {
	const path = expandHome(named);
	const argv = [path, "-m", "pi_session_memory", "worker"];
	return { argv, interpreter: true, outdated: path === localPython() ? outdated(localRecord()) : undefined };
}

/** The commands to try, in order. Anything that the user should know about them joins `skipped`. */
export async function* launches(
	config: Config,
	projectKey: string,
	skipped: string[],
	signal: AbortSignal,
): AsyncGenerator<Launch> {
	function* offer(launch: Launch): Generator<Launch> {
		if (launch.outdated) skipped.push(launch.outdated);
		yield launch;
	}
	if (process.env.PI_SESSION_MEMORY_PYTHON) yield* offer(python(process.env.PI_SESSION_MEMORY_PYTHON));
	if (config.worker) yield { argv: config.worker };
	if (config.python) yield* offer(python(config.python));
	const label = await podman(["image", "inspect", "--format", SOURCE_LABEL, image()], signal);
	if (label.status === 0) {
		const hardened = readFileSync(new URL("podman-run.args", import.meta.url), "utf8")
			.trim()
			.split(/\r?\n/);
		const container = `pi-session-memory-${randomUUID().slice(0, 8)}`;
		const volume = config.scope === "project" ? volumeOf(projectKey) : undefined;
		const mount = volume ? ["--volume", `${volume}:${VOLUME_PATH}`] : [];
		const argv = ["podman", ...hardened, "--name", container, ...mount, image(), "worker"];
		yield* offer({ argv, container, volume, outdated: outdated({ worker: "appliance", source: label.output }) });
	} else if (label.status !== "ENOENT") {
		const held = await podman(["image", "exists", image()], signal);
		if (held.status !== 1) skipped.push(label.output);
	}
	if (config.python !== localPython() && existsSync(localPython())) yield* offer(python(localPython()));
	const known = skipped.length;
	yield python("python3.11");
	skipped.length = known; // nobody asked for that interpreter, so its failure is no news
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

/** One line for each check, given the last worker that was tried. Podman matters only where no local worker starts. */
export async function hostChecks(tried?: { launch: Launch; failure?: { code: string } }): Promise<string[]> {
	const version = tried?.launch.outdated ? [`FAIL version: ${tried.launch.outdated}`] : [];
	if (tried && !tried.launch.container && tried.failure?.code !== "absent") return version;
	const info = await podman(["info", "--format", "{{.Store.GraphDriverName}}"]);
	if (info.status === "ENOENT") return [];
	if (info.status !== 0) return [`FAIL podman: ${info.output}`];
	if (!tried?.launch.container) return [];
	const vfs = 'vfs copies the image at every start; set driver = "overlay" in containers/storage.conf';
	return [
		"ok   podman: running",
		info.output === "vfs" ? `FAIL storage driver: ${vfs}` : `ok   storage driver: ${info.output}`,
		`ok   image: ${image()}`,
		...version,
	];
}
