// Two profiles compared: a table of changes, and a differential flame graph. Colour is kept for
// the changes that are beyond noise.
import { codeCell, nameCell, placeCell } from "./columns.js";
import { chosen, segments } from "./controls.js";
import { fillIfChanged, make } from "./dom.js";
import { formatAmount, formatChange, formatOf, formatTime } from "./format.js";
import { Caveats } from "./selection_bar.js";
import { RowLimit } from "./table.js";
import { FlamePanel } from "./view_flame.js";
import { directionControl } from "./view_tree.js";
import { TableWithSource } from "./view.js";
import { reword } from "./wording.js";

/** @typedef {import("./answers.js").Diff} Diff */
/** @typedef {import("./answers.js").DiffNode} DiffNode */
/** @typedef {import("./answers.js").DiffRow} DiffRow */
/** @typedef {import("./page.js").Page} Page */

/** @type {import("./controls.js").Choices} */
const GROUPINGS = [
  ["line", "Lines"],
  ["function", "Functions"],
  ["file", "Files"],
  ["module", "Modules"],
  ["thread", "Threads"],
  ["wait", "Waits"],
];

/** @param {import("./answers.js").Change} change */
function direction({ before, after, significant }) {
  if (!significant) return "same";
  return after < before ? "better" : "worse";
}

/** @param {{before: number, after: number}} change */
function formatRatio({ before, after }) {
  if (!before || !after) return before ? "gone" : "new";
  const percent = (100 * (after - before)) / before;
  if (percent >= 100) return `×${(after / before).toFixed(1)}`;
  return `${percent < 0 ? "−" : "+"}${Math.abs(percent).toFixed(0)}%`;
}

/** @param {Diff} diff */
function verdict({
  before,
  after,
  speedup,
  speedup_of: measure,
  significant,
  significant_count: changed,
  per_run: perRun,
  unit,
}) {
  const isTime = measure === "duration_ns" || unit === "ns";
  const [from, to] = [before, after].map((side) =>
    isTime ? formatTime(side[measure]) : formatAmount(side[measure], unit),
  );
  const isBetter = (speedup ?? 1) > 1;
  const words = isTime ? ["slower", "faster"] : ["more", "less"];
  const change =
    speedup && `${(isBetter ? speedup : 1 / speedup).toFixed(2)}× ${words[Number(isBetter)]}`;
  const kind = significant && change ? ["worse", "better"][Number(isBetter)] : "same";
  const what = `${measure === "duration_ns" ? "duration" : "selected total"}${perRun ? ", as the mean of a run" : ""}`;
  // Rows can change while the whole does not, as in a program that runs until a deadline.
  const ofRows = changed ? `${formatOf(changed, "row")} changed` : "No change beyond noise";
  const remark = kind === "same" && changed && !significant ? ", within the noise" : "";
  return [
    make("h2", kind, kind === "same" ? ofRows : change),
    make(
      "span",
      "",
      make("b", "", from),
      " → ",
      make("b", "", to),
      make("span", "faint", `  ${what}${remark}`),
    ),
  ];
}

/** @param {Diff} diff @param {string} by @returns {import("./table.js").Column<DiffRow>[]} */
function columnsOf({ unit, rows }, by) {
  const largest = rows.reduce((most, row) => Math.max(most, Math.abs(row.change)), 1);
  /** @param {DiffRow} row */
  const bar = (row) => {
    const width = (50 * Math.abs(row.change)) / largest;
    const style = { width: `${width}%`, "margin-left": `${row.change < 0 ? 50 - width : 50}%` };
    return make("span", "bar diverging", make("span", { class: direction(row), style }));
  };
  /** @param {DiffRow} row */
  const editTag = ({ edit }) => edit && edit !== "kept" && make("span", "tag", edit);
  return [
    {
      title: "Change",
      kind: "change",
      hint: "After less before, ± half the 95% interval",
      cell: (row) => [
        make("b", direction(row), formatChange(row.change, unit)),
        make("small", "", `±${formatAmount(row.margin, unit)}`),
      ],
    },
    { title: "", kind: "graph", cell: bar },
    { title: "Before", kind: "amount", cell: (row) => formatAmount(row.before, unit) },
    { title: "After", kind: "amount", cell: (row) => formatAmount(row.after, unit) },
    ...(by === "line"
      ? [
          { title: "Line", kind: "where", cell: placeCell },
          {
            title: "Source",
            kind: "main",
            cell: (/** @type {DiffRow} */ row) => [codeCell(row), editTag(row)],
          },
        ]
      : [
          {
            title: "Name",
            kind: "main",
            cell: (/** @type {DiffRow} */ row) => [
              nameCell(row),
              by === "function" && placeCell(row),
            ],
          },
        ]),
  ];
}

/** @param {Page} page @returns {import("./view.js").View} */
export function changesView(page) {
  const paging = new RowLimit();
  /** @type {TableWithSource<DiffRow>} */
  const view = new TableWithSource(
    page,
    {
      label: "Changes",
      key: (row) => String([row.side, row.name, row.file, row.line]),
      onNearEnd: () => paging.raise() && update(),
    },
    (row) => row,
  );
  const heading = make("div", "verdict");
  const caveats = new Caveats();
  view.element.prepend(heading, caveats.element);

  function update() {
    const by = chosen(page, "changes", GROUPINGS);
    view.loader.load("diff", page.selected({ by, side: null, limit: paging.limit }), (diff) => {
      const [real, noise] = [true, false].map((kind) =>
        diff.rows.filter((row) => row.significant === kind),
      );
      fillIfChanged(heading, { ...diff, rows: null }, () => verdict(diff));
      caveats.show(diff.caveats.map((text) => reword(page, text)));
      view.notice.explain({}, diff.rows.length, [
        "Nothing to compare",
        "neither profile has anything in this selection",
      ]);
      view.show(columnsOf(diff, by), [
        ...real,
        ...(noise.length ? ["Within the noise", ...noise] : []),
        ...paging.note(diff),
      ]);
    });
  }

  return { element: view.element, tools: [segments(page, "changes", "Rows", GROUPINGS)], update };
}

/**
 * A frame is as wide as both of its totals together, so that what is gone still shows.
 * @param {{before: number, after: number}} node
 */
const weigh = ({ before, after }) => before + after;

/** @param {Page} page @returns {import("./view.js").View} */
export function changesFlameView(page) {
  let whole = { before: 0, after: 0, unit: "ns" };
  /** @type {FlamePanel<DiffNode>} */
  const panel = new FlamePanel(
    page,
    {
      look({ node }, theme) {
        if (!node?.significant) return { fill: theme("flame-plain"), text: theme("text") };
        const strength = Math.abs(node.after - node.before) / Math.max(node.before, node.after);
        return {
          fill: theme(`flame-${direction(node)}`),
          text: theme("text"),
          alpha: 0.4 + 0.6 * strength,
        };
      },
      figure: ({ node }) =>
        formatChange((node ?? whole).after - (node ?? whole).before, whole.unit),
    },
    (node) => {
      const { before, after } = node ?? whole;
      const noise = node && !node.significant ? ", within the noise" : "";
      return [
        [
          "Change",
          `${formatChange(after - before, whole.unit)}  ·  ${formatRatio({ before, after })}${noise}`,
        ],
        ["Before", formatAmount(before, whole.unit)],
        ["After", formatAmount(after, whole.unit)],
      ];
    },
    [
      ["flame-better", "Less"],
      ["flame-worse", "More"],
      ["flame-plain", "Within the noise. Width is before and after together"],
    ],
  );

  function update() {
    panel.loader.load("diff-flame", panel.parameters({ side: null }), (answer) => {
      whole = { before: answer.before, after: answer.after, unit: answer.unit };
      const count = answer.nodes.length + answer.ancestors.length;
      panel.notice.explain({}, count, [
        "Nothing to compare",
        "neither profile has anything in this selection",
      ]);
      panel.show(answer, weigh, weigh(answer));
    });
  }

  return { element: panel.element, tools: [directionControl(page)], update };
}
