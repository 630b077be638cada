// Hot lines: the first screen. Your own code comes first, and the hottest line's source is open.
import { adviceTag } from "./advice.js";
import {
  codeCell,
  focusButton,
  lineKey,
  nameCell,
  placeCell,
  selfColumn,
  totalColumns,
  waitTag,
} from "./columns.js";
import { searchField } from "./controls.js";
import { foldControl, foldedTag, rowOrder, withHeading } from "./folding.js";
import { RowLimit } from "./table.js";
import { TableWithSource } from "./view.js";

/** @typedef {import("./answers.js").Row} Row */

/** @param {import("./page.js").Page} page @returns {import("./view.js").View} */
export function linesView(page) {
  const paging = new RowLimit();
  const onNearEnd = () => paging.raise() && update();
  const view = new TableWithSource(
    page,
    { label: "Hot lines", key: lineKey, onNearEnd },
    (/** @type {Row} */ row) => row,
  );

  /** @param {import("./answers.js").Table} answer */
  const columns = (answer) => [
    ...totalColumns(answer, page),
    selfColumn(answer, page),
    { title: "Line", kind: "where", cell: placeCell },
    {
      title: "Source",
      kind: "main",
      cell: (/** @type {Row} */ row) => [
        adviceTag(page, row),
        codeCell(row),
        foldedTag(row),
        waitTag(row),
        focusButton(page, row),
      ],
    },
    { title: "Function", kind: "owner", cell: nameCell },
  ];

  let { advice } = page;

  function update() {
    if (advice !== page.advice) view.show(view.table.columns, view.table.rows);
    advice = page.advice;
    view.loader.load(
      "table",
      page.selected({ by: "line", ...rowOrder(page), limit: paging.limit }),
      (answer) => {
        view.notice.explain(answer, answer.rows.length);
        view.show(columns(answer), [...withHeading(answer.rows), ...paging.note(answer)]);
      },
    );
  }

  const tools = [...(page.canSelect ? [foldControl(page)] : []), searchField(page, "Filter")];
  return { element: view.element, tools, update };
}
