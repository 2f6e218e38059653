// Generated from worker/protocol.py by `python -m verify.generate`. Do not edit.

export const VERSION = 1;
export const PREFIX = "pi-session-memory.";

export interface Calls {
	sync: {
		params: {
			entries: unknown[];
			after: string | null;
		};
		result: Synced;
	};
	project: {
		params: {
			window?: number | null;
			waitMs?: number;
		};
		result: Projections;
	};
	search: {
		params: {
			query: string;
			window?: number | null;
		};
		result: Text;
	};
	hydrate: {
		params: {
			entryId?: string | null;
			reflectionId?: string | null;
			depth?: "observation" | "raw" | "reflection";
			offset?: number;
			window?: number | null;
		};
		result: Text;
	};
	form: {
		params: {
			observeAfterTokens: number;
			reflectAfterTokens: number;
			force: boolean;
			generate: boolean;
		};
		result: Formed;
	};
	write: {
		params: {
			draft: Draft;
			text: string;
			stopReason: string;
		};
		result: Written;
	};
	pin: {
		params: {
			text: string;
		};
		result: Pin;
	};
	report: {
		params: {
			topic: "doctor" | "notes" | "status" | "why";
		};
		result: Text;
	};
}

export interface Synced {
	entries: number;
}

export interface Piece {
	text: string;
	sources: string[];
}

export interface Projection {
	kind: "block" | "workingSet";
	anchorId: string;
	pieces: Piece[];
	waitedMs?: number;
	schemaVersion: 1;
}

export interface Projections {
	projections: Projection[];
}

export interface Text {
	text: string;
	sources?: string[];
}

export interface Observation {
	text: string;
	sourceEntryIds: string[];
	quote?: string | null;
	standing?: boolean | null;
	by?: "default" | "laya" | null;
	generated?: boolean;
	schemaVersion: 1;
}

export interface Reflection {
	text: string;
	supportingObservationIds: string[];
	schemaVersion: 1;
}

export interface Decision {
	accepted: boolean;
	p_true: number;
	confidence: number;
}

export interface Replaces {
	supersededEntryId: string;
	decision: Decision;
}

export interface Prompt {
	system: string;
	text: string;
	maxTokens?: number;
}

export interface Draft {
	sources: string[];
	observation?: Observation | null;
	reflection?: Reflection | null;
	replaces?: Replaces[];
	prompt?: Prompt | null;
}

export interface Progress {
	throughEntryId: string;
	done: boolean;
	reflected?: boolean;
	schemaVersion: 1;
}

export interface Formed {
	leaf: string | null;
	drafts: Draft[];
	progress: Progress | null;
	warning?: string | null;
}

export interface Written {
	draft: Draft | null;
}

export interface Pin {
	text: string;
	schemaVersion: 1;
}

export interface Failure {
	code: string;
	message: string;
}

export interface Reply {
	v: number;
	id: number | null;
	result?: unknown;
	error?: Failure | null;
}

export interface Retraction {
	entryId: string;
	sourceEntryIds?: string[];
	quote?: string;
	schemaVersion: 1;
}
