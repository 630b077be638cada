// The top bar: what was recorded, and the buttons that steer a live recording.
import { fillIfChanged, icon, iconButton, make } from "./dom.js";
import { baseName, formatOf, formatTime, visible } from "./format.js";
import { showHelp } from "./help.js";
import { themeButton } from "./theme.js";

/** @typedef {import("./answers.js").Summary} Summary */
/** @typedef {import("./page.js").Page} Page */
/** @typedef {"pause" | "resume" | "stop" | "mark"} Order */

/** @type {Record<string, [title: string, hint: string] | undefined>} */
const BADGES = {
  recording: ["Recording", "The page follows the recording"],
  paused: ["Paused", "The program runs on, and is not being sampled"],
  unfinished: ["Unfinished", "The recorder was killed, or the file was cut short"],
  damaged: ["Damaged", "The file is shown as far as it is sound"],
};

/** @param {Summary} summary */
function factsOf(summary) {
  const lacks = summary.lacks ?? [];
  return [
    !lacks.includes("duration") && formatTime(summary.duration_ns),
    summary.runs > 1 && formatOf(summary.runs, "run"),
    summary.processes > summary.runs && formatOf(summary.processes, "process", "processes"),
    !lacks.includes("threads") && formatOf(summary.threads, "thread"),
    summary.imported
      ? `imported from ${summary.imported}`
      : `${summary.sampler} at ${summary.frequency_hz} Hz`,
    lacks.includes("timeline") && "it has no timeline",
    summary.exit_code && `exit status ${summary.exit_code}`,
    summary.signal && `ended by signal ${summary.signal}`,
  ].filter(Boolean);
}

export class Toolbar {
  /**
   * @param {Page} page
   * @param {(order: Order) => void} [steer]
   * @param {HTMLElement} [extra]
   */
  constructor(page, steer, extra) {
    this.page = page;
    this.steer = steer;
    this.title = make("div", "title");
    this.steering = make("div", "steering");
    const help = iconButton("help", "Keys (?)", () => showHelp(page));
    this.element = make(
      "header",
      "toolbar",
      make("span", { class: "logo", title: `dwell ${page.status.version}` }, icon("logo")),
      this.title,
      this.steering,
      extra,
      themeButton(),
      help,
    );
  }

  update() {
    const { summary, status, isLive } = this.page;
    if (summary) this.showTitle(summary);
    const canSteer = isLive && status.can_steer;
    const badge = BADGES[status.state];
    document.body.classList.toggle("recording", status.state === "recording");
    /**
     * @param {Order} order
     * @param {Parameters<typeof icon>[0]} symbol
     * @param {string} label
     * @param {string} title
     */
    const button = (order, symbol, label, title) =>
      make(
        "button",
        { class: `button steer-${order}`, title, onclick: () => this.steer?.(order) },
        icon(symbol),
        label,
      );
    fillIfChanged(this.steering, [status.state, canSteer], () => [
      badge &&
        make(
          "span",
          { class: `badge badge-${status.state}`, role: "status", title: badge[1] },
          badge[0],
        ),
      canSteer &&
        (status.state === "paused"
          ? button("resume", "play", "Resume", "Sample again (P)")
          : button("pause", "pause", "Pause", "Stop sampling for now (P)")),
      canSteer && button("mark", "flag", "Mark", "Put a mark on the timeline (M)"),
      canSteer && button("stop", "stop", "Stop", "End the recording"),
    ]);
  }

  /** @param {Summary} summary */
  showTitle(summary) {
    const { file, before_file: beforeFile } = this.page.status;
    const [program, ...words] = (summary.command[0] ? summary.command : [file]).map(visible);
    const files = [beforeFile, file]
      .flatMap((path) => (path ? [visible(baseName(path))] : []))
      .join(" → ");
    const facts = [files, ...factsOf(summary)].filter(Boolean).join("  ·  ");
    const when = summary.started_unix_ms ? new Date(summary.started_unix_ms).toLocaleString() : "";
    const details = [
      [program, ...words].join(" "),
      visible(summary.host ?? ""),
      summary.architecture,
      when,
    ]
      .filter(Boolean)
      .join("\n");
    document.title = `${baseName(program)} – dwell`;
    fillIfChanged(this.title, [facts, details], () => [
      make("h1", { title: details }, baseName(program), make("span", "", ` ${words.join(" ")}`)),
      make("p", "", facts),
    ]);
  }
}
