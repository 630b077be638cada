// The types of the server's answers. docs/routes.md says what each member means.

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {string | null} file
 * @property {number | null} line
 * @property {string | null} module
 * @property {string | null} [symbol]
 * @property {number | null} function_id
 * @property {number | null} file_id
 * @property {boolean} own
 * @property {string | null} [source]
 * @property {string} [side]
 */

/** @typedef {Record<string, number>} States */
/** @typedef {Frame & {total: number}} Weighed */
/**
 * @typedef {{total: number, self: number, margin_percent: number | null, samples: number, states:
 *   States}}
 *   Tally
 */
/** @typedef {Frame & Tally & RowDetails} Row */
/**
 * @typedef {object} RowDetails
 * @property {number} [pid]
 * @property {number} [tid]
 * @property {string} [lane]
 * @property {number} [folded]
 * @property {Frame} [first]
 * @property {string | null} [target] Of a wait.
 * @property {string} [kind] Of a region, as are the rest.
 * @property {string | null} [within]
 * @property {number | null} [count]
 * @property {boolean} [count_is_exact]
 * @property {number | null} [mean]
 * @property {number | null} [median]
 * @property {number | null} [p99]
 * @property {number | null} [max]
 */

/**
 * @typedef {object} Heading
 * @property {string} metric
 * @property {string} unit
 * @property {number} total
 * @property {number} idle
 * @property {number} samples
 * @property {States} states
 * @property {number} from_ns
 * @property {number} to_ns
 * @property {string | null} empty
 */

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} file
 * @property {string | null} before_file
 * @property {string} state
 * @property {boolean} can_steer
 * @property {number} generation
 * @property {number} duration_ns
 * @property {string[]} routes
 */

/**
 * @typedef {object} Facts
 * @property {string[]} command
 * @property {string | null} host
 * @property {string} architecture
 * @property {string} sampler
 * @property {number} frequency_hz
 * @property {number} started_unix_ms
 * @property {number | null} exit_code
 * @property {number | null} signal
 * @property {number} duration_ns
 * @property {number} runs
 * @property {number} processes
 * @property {number} threads
 * @property {number} selected_threads
 * @property {number} paused_ns
 * @property {{name: string, unit: string}[]} metrics
 * @property {string[]} caveats
 * @property {{id: number, name: string}[]} focused
 * @property {string | null} [imported]
 * @property {string[]} [lacks]
 */
/** @typedef {Heading & Facts} Summary */

/** @typedef {Heading & {by: string, rows: Row[], row_count: number}} Table */

/** @typedef {Weighed & {sites: Weighed[]}} Neighbour */
/**
 * @typedef {Heading & {function: Row, callers: Neighbour[], callees: Neighbour[], caller_count:
 *   number, callee_count: number}} Calls
 */

/** @typedef {Frame & {key: number, matches?: boolean}} TreeFrame */
/**
 * @template Node
 * @typedef {{frames: TreeFrame[], ancestors: Node[], nodes: Node[], unit: string}} Nodes
 */
/** @typedef {{frame: number, depth: number}} NodePlace */
/** @typedef {NodePlace & Tally & {repeats: number, more: number}} TreeNode */
/** @typedef {Heading & Nodes<TreeNode> & {more: number}} Tree */
/**
 * @typedef {NodePlace & {total: number, self: number, waiting: number, runnable?: number, repeats:
 *   number, more: number}} FlameNode
 */
/**
 * @typedef {Heading & Nodes<FlameNode> & {more: number, matched: number | null, may_match_more?:
 *   boolean}} Flame
 */

/** @typedef {Weighed & {through: string | null}} WaitingLine */
/**
 * @typedef {Heading & {reasons: (Row & {lines: WaitingLine[], line_count: number, targets?: Row[],
 *   target_count?: number})[]}} Waits
 */

/** @typedef {Row & {calls: Weighed[]}} SourceLine */
/** @typedef {Row & {callers: Weighed[]}} SourceFunction */
/**
 * @typedef {object} Listing
 * @property {string | null} file
 * @property {number | null} file_id
 * @property {string | null} origin
 * @property {string | null} caveat
 * @property {number} line_count
 * @property {number} offset
 * @property {string[]} text
 * @property {SourceLine[]} lines
 * @property {SourceFunction[]} functions
 */
/** @typedef {Heading & Listing} Source */

/**
 * @typedef {{lane: string, name: string, tid: number, active_ns: number, running_ns: number,
 *   parked: boolean}} Thread
 */
/**
 * @typedef {{lane: string, parked_lane: string, name: string, pid: number, run: number,
 *   thread_count: number, parked_count: number, threads: Thread[]}} Process
 */
/** @typedef {{thread_count: number, processes: Process[]}} Threads */

/** @typedef {{from_ns: number, to_ns: number, steps: number}} Steps */
/** @typedef {{lane: string, threads: number, states: Record<string, number[]>}} Lane */
/** @typedef {Steps & {lanes: Lane[]}} Timeline */

/** @typedef {{start_ns: number, end_ns: number}} Span */
/**
 * @typedef {object} Track
 * @property {string} id
 * @property {string} name
 * @property {string} kind
 * @property {(number | null)[]} values
 * @property {string} [unit]
 * @property {number} [maximum]
 * @property {number | null} [total]
 * @property {(Span & {text: string | null})[] | null} [spans]
 * @property {{name: string, value: string} | null} [selector]
 */
/**
 * @typedef {Steps & {tracks: Track[], marks: {time_ns: number, text: string}[], pauses: Span[]}}
 *   Tracks
 */

/**
 * @typedef {Span & {thread: string, tid: number, state: string, idle: boolean, target?: string |
 *   null, frames: Frame[],
 *   depth: number}} Sample
 */

/** @typedef {{before: number, after: number, significant: boolean}} Change */
/** @typedef {Frame & Change & {change: number, margin: number, edit: string | null}} DiffRow */
/** @typedef {{runs: number, samples: number, duration_ns: number, total: number}} DiffSide */
/**
 * @typedef {object} Diff
 * @property {string} unit
 * @property {boolean} per_run
 * @property {DiffSide} before
 * @property {DiffSide} after
 * @property {number | null} speedup
 * @property {"duration_ns" | "total"} speedup_of
 * @property {boolean} significant
 * @property {number} significant_count
 * @property {string[]} caveats
 * @property {DiffRow[]} rows
 * @property {number} row_count
 */
/** @typedef {NodePlace & Change & {before_self: number, after_self: number}} DiffNode */
/** @typedef {Nodes<DiffNode> & {before: number, after: number}} DiffFlame */

/**
 * @typedef {Frame & {rule: string, line_percent: number, bound: string | null,
 *   threads: number, idle: boolean, evidence: string, remedy: string, gain: string}} Piece
 */
/** @typedef {Heading & {advice: Piece[], caveats: string[]}} Advice */

/**
 * @typedef {object} Instruction
 * @property {string} address
 * @property {string} text
 * @property {number} total
 * @property {number | null} place
 * @property {number | null} jump
 * @property {string | null} target
 * @property {number | null} target_function_id
 * @property {{name: string, function_id: number, total: number}[]} callees
 */
/**
 * @typedef {object} Routine
 * @property {string} name
 * @property {string} architecture
 * @property {number} total
 * @property {number} instruction_count
 * @property {{first: number, last: number, total: number}[]} loops
 * @property {(Frame & {caller: number | null})[]} places
 * @property {Instruction[]} instructions
 */
/** @typedef {Heading & {caveat: string | null, routines: Routine[]}} Assembly */

/**
 * @typedef {Frame & {calls: number, total: number, mean: number | null,
 *   max: number | null}} Counted
 */
/**
 * @typedef {Heading & {rows: (Counted & {exact: boolean, callers: Counted[]})[], row_count: number,
 *   remarks: string[]}} Counts
 */

/**
 * The answer of each route.
 * @typedef {{
 *   status: Status, summary: Summary, table: Table, function: Calls, tree: Tree, flame: Flame,
 *   waits: Waits, source: Source, threads: Threads, timeline: Timeline, tracks: Tracks,
 *   stack: {at_ns: number, sample: Sample | null}, diff: Diff, "diff-flame": DiffFlame,
 *   advice: Advice, assembly: Assembly, calls: Counts,
 *   pause: Status, resume: Status, stop: Status, mark: Status,
 * }} Answers
 */

export {};
