// Generated from worker/protocol.py by `python -m verify.generate`. Do not edit.

export const VERSION = 1;
export const PREFIX = "pi-session-memory.";

export interface Calls {
	open: {
		params: {
			sessionId: string;
			folder: string;
			project: string;
			cache: string | null;
		};
		result: Record<string, never>;
	};
	scan: {
		params: {
			files: SessionFile[];
		};
		result: Wanted;
	};
	store: {
		params: {
			path: string;
			data: string;
			last: boolean;
			problem?: string;
		};
		result: Record<string, never>;
	};
	sync: {
		params: {
			entries: unknown[];
			after: string | null;
		};
		result: Synced;
	};
	project: {
		params: {
			provider?: string | null;
			window?: number | null;
			waitMs?: number;
		};
		result: Projections;
	};
	search: {
		params: {
			query: string;
			provider?: string | null;
			listed?: boolean;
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
			provider?: string | null;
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
	review: {
		params: {
			entryIds: string[];
			provider?: string | null;
		};
		result: Reviewed;
	};
	pin: {
		params: {
			text: string;
		};
		result: Changed;
	};
	change: {
		params: {
			action: "forget" | "link" | "share" | "unforget" | "unshare";
			text: string;
			other?: string;
		};
		result: Changed;
	};
	choices: {
		params: {
			topic: "forget" | "unforget";
		};
		result: Offered;
	};
	clear: {
		params: Record<string, never>;
		result: Text;
	};
	report: {
		params: {
			topic: "doctor" | "notes" | "status" | "why";
			provider?: string | null;
		};
		result: Text;
	};
}

export interface SessionFile {
	path: string;
	size: number;
	modified: number;
	open?: boolean;
}

export interface Wanted {
	paths: string[];
}

export interface Synced {
	entries: number;
}

export interface Piece {
	text: string;
	sources: string[];
	path?: string;
}

export interface Projection {
	kind: "block" | "reminder" | "workingSet";
	anchorId: string;
	pieces: Piece[];
	waitedMs?: number;
	revision?: number;
	provider?: string;
	schemaVersion: 1;
}

export interface Projections {
	projections: Projection[];
	unshared?: string[];
	notice?: string | null;
}

export interface Text {
	text: string;
	sources?: string[];
	revision?: number;
	provider?: string;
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

export interface Reviewed {
	texts: string[];
}

export interface Forgetting {
	id: string;
	time: number;
	keys: string[];
	fingerprints: string[];
	schemaVersion: 1;
}

export interface Changed {
	project: string;
	message: string;
	text?: string;
	forgetting?: Forgetting | null;
}

export interface Choice {
	id: string;
	about: string;
}

export interface Offered {
	choices: Choice[];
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
	rescan?: boolean;
}
