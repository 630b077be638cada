// The calls that `record --count` counted, each function with its callers.
import { nameCell, placeCell } from "./columns.js";
import { Notice, sentence } from "./controls.js";
import { fillIfChanged, make } from "./dom.js";
import { formatCount, formatShare, formatTime } from "./format.js";
import { Loader } from "./loader.js";
import { RowLimit, Table } from "./table.js";
import { reword } from "./wording.js";

/** @typedef {import("./answers.js").Counted} Counted */
/** @typedef {{callee: Counted & {exact: boolean}, caller?: Counted}} CallRow */

/** @param {Counted} counted @returns {import("./answers.js").Frame} */
const frameOf = (counted) => ({
  ...counted,
  file_id: null,
  own: true,
});

/** @param {number} whole @returns {import("./table.js").Column<CallRow>[]} */
function columnsOf(whole) {
  /**
   * @param {string} title
   * @param {(counted: Counted) => string} format A call may have no duration.
   */
  const timed = (title, format) => ({
    title,
    kind: "number",
    cell: (/** @type {CallRow} */ { callee, caller = callee }) =>
      caller.mean === null ? "–" : format(caller),
  });
  return [
    {
      title: "Calls",
      kind: "number",
      hint: "Exact, unless marked ≈",
      cell: ({ callee, caller }) =>
        make(
          caller ? "span" : "b",
          "",
          !callee.exact && "≈ ",
          formatCount((caller ?? callee).calls),
        ),
    },
    timed("Total", (row) => formatShare(row.total, whole)),
    timed("Time", (row) => formatTime(row.total)),
    timed("Mean", (row) => formatTime(row.mean ?? 0)),
    timed("Longest", (row) => formatTime(row.max ?? 0)),
    {
      title: "Function, and its callers",
      kind: "main",
      cell: ({ callee, caller }) => [
        caller && make("span", "faint beneath", "from"),
        nameCell(frameOf(caller ?? callee)),
        placeCell(frameOf(caller ?? callee)),
      ],
    },
  ];
}

/** @param {import("./page.js").Page} page @returns {import("./view.js").View} */
export function callsView(page) {
  const paging = new RowLimit(5000);
  const notice = new Notice(page);
  const loader = new Loader(page, (error) => notice.showError(error));
  const remarks = make("div", "source-caveat");
  /** @type {Table<CallRow>} */
  const table = new Table({
    label: "Counted calls",
    key: ({ callee, caller }) => String([callee.function_id, caller?.function_id, caller?.line]),
    onOpen: ({ callee, caller }) => page.openSource(frameOf(caller ?? callee)),
    attributes: ({ caller }) => ({ class: !caller && "group" }),
    onNearEnd: () => paging.raise() && update(),
  });

  function update() {
    loader.load("calls", page.selected({ limit: paging.limit }), (answer) => {
      const why =
        answer.remarks.join(" ") ||
        "record with `--count FUNCTION` to count and time a function's calls";
      const rows = answer.rows.flatMap((callee) => [
        { callee },
        ...callee.callers.map((caller) => ({ callee, caller })),
      ]);
      notice.explain({}, rows.length, ["No calls were counted", why]);
      fillIfChanged(remarks, answer.remarks, () =>
        answer.remarks.map((text) => make("p", "", sentence(reword(page, text)))),
      );
      table.show(columnsOf(answer.total), [...rows, ...paging.note(answer)]);
    });
  }

  return {
    element: make("div", "view", remarks, table.element, notice.element),
    tools: [],
    update,
  };
}
