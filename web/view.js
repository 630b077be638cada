// What a tab's view is, and the part that most of them share: a table beside a preview of the
// source of its current row.
import { Notice } from "./controls.js";
import { make } from "./dom.js";
import { Loader } from "./loader.js";
import { Neighbours } from "./neighbours.js";
import { SourcePane } from "./source_pane.js";
import { splitView } from "./splitter.js";
import { Table } from "./table.js";

/** @typedef {import("./answers.js").Frame} Frame */
/** @typedef {import("./page.js").Page} Page */

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {import("./controls.js").Control[]} tools Shown beside the tabs.
 * @property {() => void} update Called when it is shown, and then whenever anything has changed.
 */

/** @template {object} Row */
export class TableWithSource {
  /**
   * @param {Page} page
   * @param {import("./table.js").TableOptions<Row>} options
   * @param {(row: Row) => Frame} frameOf
   */
  constructor(page, options, frameOf) {
    this.frameOf = frameOf;
    this.notice = new Notice(page);
    this.loader = new Loader(page, (error) => this.notice.showError(error));
    this.page = page;
    this.preview = new SourcePane(page, { onAnswer: () => this.showNeighbours() });
    this.neighbours = new Neighbours(page);
    this.neighbours.element.hidden = true;
    this.side = make("div", "preview", this.preview.element, this.neighbours.element);
    /** @type {Table<Row>} */
    this.table = new Table({
      onSelect: () => this.showPreview(),
      onOpen: (row) => page.openSource(frameOf(row)),
      ...options,
      keys: (row) => ({ f: () => page.focusOn(frameOf(row)), ...options.keys?.(row) }),
    });
    this.element = make(
      "div",
      "view",
      splitView(make("div", "", this.table.element), this.side),
      this.notice.element,
    );
  }

  /** @param {import("./table.js").Column<Row>[]} columns @param {(Row | string)[]} rows */
  show(columns, rows) {
    const { table } = this;
    table.show(columns, rows);
    // The text must not jump about when a live recording reorders the rows. Its first rows, of the
    // loader or still without names, are not worth keeping.
    if (table.current && this.page.isLive && this.frameOf(table.current).own)
      table.chosenKey ??= table.options.key(table.current);
    this.showPreview();
  }

  showPreview() {
    const row = this.table.current;
    if (row) this.preview.show(this.frameOf(row));
    this.showNeighbours();
  }

  /** Without the text, a function's callers and callees are the better use of the room. */
  showNeighbours() {
    const { page, preview, neighbours } = this;
    const frame = this.table.current && this.frameOf(this.table.current);
    const lacksText = !!preview.file && !preview.file.answer.origin;
    const id = lacksText && page.offers("function") && !frame?.side ? frame?.function_id : null;
    neighbours.element.hidden = typeof id !== "number";
    this.side.classList.toggle("lacks-text", !neighbours.element.hidden);
    neighbours.show(id);
  }
}
