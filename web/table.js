// A virtual table with a cursor. The cursor stays on its row when the rows are replaced.
import { dispatchKey, fill, make } from "./dom.js";
import { formatCount } from "./format.js";
import { VirtualList } from "./virtual_list.js";

const ROW_HEIGHT = 26;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} kind The class of its cells, which gives the width.
 * @property {(row: Row) => import("./dom.js").Child | import("./dom.js").Child[]} cell
 * @property {string} [hint]
 * @property {{isOn: boolean, choose: () => void}} [sort]
 */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {string} label
 * @property {string} [role]
 * @property {(row: Row) => string} key
 * @property {(row: Row) => void} [onSelect] The user moved the cursor.
 * @property {(row: Row) => void} [onOpen] A double click, or Enter.
 * @property {(row: Row) => Record<string, () => void>} [keys] More keys, for the cursor's row.
 * @property {(row: Row) => import("./dom.js").Attributes} [attributes] Of a row's element.
 * @property {() => void} [onNearEnd] The last rows have come into view.
 */

/** @template {object} Row */
export class Table {
  /** @param {TableOptions<Row>} options */
  constructor(options) {
    this.options = options;
    /** @type {Column<Row>[]} */
    this.columns = [];
    /** @type {(Row | string)[]} A string is a heading or a remark between the rows. */
    this.rows = [];
    this.cursor = -1;
    /** @type {string | null} The row that the user chose, even while it is not listed. */
    this.chosenKey = null;
    this.idPrefix = `${options.label.replace(/\W/g, "-")}-row-`;
    this.header = make("div", { class: "table-header", role: "row" });
    this.headerContent = "";
    const attributes = {
      class: "table",
      role: options.role ?? "grid",
      "aria-label": options.label,
      tabindex: 0,
      "data-main": true,
    };
    this.list = new VirtualList(
      ROW_HEIGHT,
      (index) => this.makeRow(index),
      attributes,
      this.header,
    );
    this.element = this.list.element;
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    this.element.addEventListener("pointerdown", (event) => {
      const index = this.list.indexAt(event);
      if (this.rowAt(index)) this.moveTo(index);
    });
    this.element.addEventListener("dblclick", (event) => {
      const row = this.rowAt(this.list.indexAt(event));
      const isOnControl = event.target instanceof Element && event.target.closest("button, a");
      if (row && !isOnControl) options.onOpen?.(row);
    });
    this.element.addEventListener("scroll", () => {
      if (this.list.shown.has(this.rows.length - 1)) options.onNearEnd?.();
    });
  }

  /** @param {number} index */
  rowAt(index) {
    const row = this.rows[index];
    return typeof row === "object" ? row : undefined;
  }

  get current() {
    return this.rowAt(this.cursor);
  }

  /** @param {Column<Row>[]} columns @param {(Row | string)[]} rows */
  show(columns, rows) {
    this.columns = columns;
    this.rows = rows;
    this.showHeader();
    this.cursor = this.indexOf(this.chosenKey);
    if (this.cursor < 0) this.cursor = rows.findIndex((row) => typeof row === "object");
    this.element.setAttribute("aria-rowcount", String(rows.length + 1));
    this.list.reset(rows.length);
    this.markCursor();
  }

  /** @param {string | null} key */
  indexOf(key) {
    return this.rows.findIndex((row) => typeof row === "object" && this.options.key(row) === key);
  }

  /** Puts the cursor on a row, or on none if it is not listed. @param {string} key */
  choose(key) {
    this.cursor = this.indexOf(key);
    if (this.cursor >= 0 && key !== this.chosenKey) this.list.reveal(this.cursor);
    if (this.rows.length) this.chosenKey = key;
    this.markCursor();
  }

  showHeader() {
    const content = String(this.columns.map(({ title, kind, sort }) => [title, kind, sort?.isOn]));
    if (content === this.headerContent) return;
    this.headerContent = content;
    const cells = this.columns.map(({ title, kind, hint, sort }) =>
      make(
        "div",
        {
          class: `cell ${kind}`,
          role: "columnheader",
          title: hint,
          "aria-sort": sort?.isOn && "descending",
        },
        sort ? make("button", { onclick: sort.choose }, title) : title,
      ),
    );
    fill(this.header, cells);
  }

  /** @param {number} index */
  makeRow(index) {
    const row = this.rows[index];
    const common = { role: "row", id: this.idPrefix + index, "aria-rowindex": index + 2 };
    if (typeof row === "string") {
      return make(
        "div",
        { ...common, class: "table-remark" },
        make("div", { role: "gridcell" }, row),
      );
    }
    const cells = this.columns.map(({ kind, cell }) =>
      make("div", { class: `cell ${kind}`, role: "gridcell" }, cell(row)),
    );
    const attributes = {
      ...common,
      "aria-selected": `${index === this.cursor}`,
      ...this.options.attributes?.(row),
    };
    const element = make("div", attributes, cells);
    element.classList.add("table-row", index % 2 ? "odd" : "even");
    return element;
  }

  markCursor() {
    for (const [index, element] of this.list.shown) {
      if (this.rowAt(index)) element.setAttribute("aria-selected", `${index === this.cursor}`);
    }
    this.element.setAttribute("aria-activedescendant", this.idPrefix + this.cursor);
  }

  /** @param {number} index A remark is passed over. */
  moveTo(index) {
    const onward = index < this.cursor ? -1 : 1;
    const target = [index, index + onward, index - onward].find((each) => this.rowAt(each));
    const row = this.rowAt(target ?? -1);
    if (target === undefined || !row) return;
    this.cursor = target;
    this.chosenKey = this.options.key(row);
    this.list.reveal(index);
    this.list.reveal(target);
    this.markCursor();
    this.options.onSelect?.(row);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const row = this.current;
    if (event.target !== this.element) return;
    dispatchKey(event, {
      ...this.list.cursorKeys(this.cursor, (index) => this.moveTo(index)),
      ...(row && { Enter: () => this.options.onOpen?.(row), ...this.options.keys?.(row) }),
    });
  }
}

const FIRST_ROWS = 200;

/** How many rows to ask for: few at first, and more as the user scrolls down. */
export class RowLimit {
  /** @param {number} [most] What the route allows. */
  constructor(most = 10000) {
    this.most = most;
    this.limit = FIRST_ROWS;
    this.listed = 0;
    this.total = 0;
  }

  /**
   * Notes what an answer held.
   * @param {{rows: unknown[], row_count: number}} answer
   * @returns {string[]} A remark on the rows that are left out, if there are any.
   */
  note({ rows, row_count: total }) {
    [this.listed, this.total] = [rows.length, total];
    const left = total - rows.length;
    return left > 0
      ? [`${formatCount(left)} lighter ${left > 1 ? "rows are" : "row is"} not listed`]
      : [];
  }

  /** @returns {boolean} Whether there is more to ask for. */
  raise() {
    if (this.listed < this.limit || this.listed >= Math.min(this.total, this.most)) return false;
    this.limit = Math.min(this.most, this.limit * 3);
    return true;
  }
}
