// Waits by reason, each with the lines that waited.
import { codeCell, focusButton, lineKey, nameCell, placeCell, totalColumns } from "./columns.js";
import { make } from "./dom.js";
import { formatOf, visible } from "./format.js";
import { TableWithSource } from "./view.js";

/** @typedef {import("./answers.js").Waits["reasons"][number]} Reason */
/**
 * @typedef {{reason: Reason, line?: import("./answers.js").WaitingLine, target?:
 *   import("./answers.js").Row}} WaitRow
 */

const LINES = 12;
const TARGETS = 10;

/** @type {Record<string, string | undefined>} */
const REASON_TITLES = {
  runnable: "For a CPU",
  sleep: "Sleeping",
  lock: "For a lock, a condition or a thread",
  file: "For a file",
  pipe: "For a pipe",
  socket: "For a socket",
  terminal: "For the terminal",
  poll: "In poll, select or epoll",
  child: "For a child process",
  "page fault": "For a page fault",
  other: "For something else",
};

/** @param {Reason} reason @returns {(WaitRow | string)[]} */
function rowsOf(reason) {
  const left = reason.line_count - reason.lines.length;
  const remark = left > 0 ? [`and ${formatOf(left, "lighter line")}`] : [];
  const named = reason.targets?.filter((target) => target.target) ?? [];
  const targets = named.slice(0, TARGETS).map((target) => ({ reason, target }));
  const unlisted =
    (reason.target_count ?? 0) - (reason.targets?.length ?? 0) + named.length - targets.length;
  const others = unlisted > 0 ? [`and ${formatOf(unlisted, "lighter target")}`] : [];
  return [
    { reason },
    ...targets,
    ...others,
    ...reason.lines.map((line) => ({ reason, line })),
    ...remark,
  ];
}

/** @param {import("./page.js").Page} page @returns {import("./view.js").View} */
export function waitsView(page) {
  /** @type {TableWithSource<WaitRow>} */
  const view = new TableWithSource(
    page,
    {
      label: "Waits",
      key: ({ reason, line, target }) =>
        String([reason.name, line && lineKey(line), target?.target]),
      attributes: ({ line, target }) => ({ class: !line && !target && "group" }),
    },
    ({ reason, line }) => line ?? reason.lines[0] ?? reason,
  );

  /** @param {WaitRow} row */
  function mainCell({ reason, line, target }) {
    if (target)
      return [
        make("span", "faint beneath", "on"),
        nameCell({ ...target, name: target.target ?? "", symbol: null, own: true }),
      ];
    if (!line) return make("b", "", REASON_TITLES[reason.name] ?? visible(reason.name));
    const through = line.through && make("span", "tag", `in ${visible(line.through)}`);
    return [
      make("span", "where-inline", placeCell(line)),
      codeCell(line),
      through,
      focusButton(page, line),
    ];
  }

  function update() {
    view.loader.load("waits", page.selected({ limit: LINES }), (answer) => {
      /** @param {WaitRow} row */
      const tallyOf = ({ reason, line, target }) =>
        line ? { total: line.total, states: { [reason.name]: line.total } } : (target ?? reason);
      const totals = totalColumns(answer).map((column) => ({
        ...column,
        cell: (/** @type {WaitRow} */ row) => column.cell(tallyOf(row)),
      }));
      const why =
        answer.metric === "time"
          ? "the selected threads were on a CPU all the time"
          : "waits are measured in time; choose that metric";
      const lacking =
        page.lacks("states") && "this profile was imported, and does not say when threads waited";
      view.notice.explain(answer, answer.reasons.length, ["No waits", lacking || why]);
      view.show(
        [
          ...totals,
          {
            title: "Reason, what was waited on, and the lines that waited",
            kind: "main",
            cell: mainCell,
          },
        ],
        answer.reasons.flatMap(rowsOf),
      );
    });
  }

  return { element: view.element, tools: [], update };
}
