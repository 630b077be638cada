// One source file with each line's share as heat. It is the Source tab, and the preview beside
// the tables.
import { adviceCard, adviceFor } from "./advice.js";
import { Notice, sentence } from "./controls.js";
import { dispatchKey, fillIfChanged, iconButton, make } from "./dom.js";
import { baseName, formatPlace, formatShare, visible } from "./format.js";
import { Loader } from "./loader.js";
import { Minimap } from "./minimap.js";
import { callPill, callsRow, heatOf, lineRow } from "./source_rows.js";
import { PART_LINES, SourceText, SourceTexts } from "./source_text.js";
import { VirtualList } from "./virtual_list.js";

/** @typedef {import("./answers.js").Frame} Frame */
/** @typedef {import("./answers.js").Source} Source */
/** @typedef {import("./answers.js").SourceLine} SourceLine */
/** @typedef {Pick<Frame, "file_id" | "function_id" | "line" | "side">} Place */
/** @typedef {{line: number, remark?: () => HTMLElement}} ListingRow */

const ROW_HEIGHT = 20;
/** A line's calls get a row of their own from this part of the hottest line's total. */
const LEAST_CALLS_SHARE = 0.01;

export class SourcePane {
  /**
   * @param {import("./page.js").Page} page
   * @param {object} owner
   * @param {(line: number) => void} [owner.onMove] The user moved the cursor. Not for a preview.
   * @param {(answer: Source) => void} owner.onAnswer
   * @param {boolean} [owner.omitsAdvice]
   */
  constructor(page, owner) {
    this.page = page;
    this.owner = owner;
    this.isPreview = !owner.onMove;
    this.texts = new SourceTexts();
    /**
     * @type {{key: string, answer: Source, text: SourceText, byLine: Map<number, SourceLine>,
     *   hottest: number} | null}
     */
    this.file = null;
    /** @type {ListingRow[]} */
    this.rows = [];
    /** @type {Place | null} */
    this.place = null;
    this.placeKey = "";
    this.needsScroll = false;
    this.cursor = 0;
    this.advice = page.advice;
    /** @type {import("./source_rows.js").MakeLink} */
    this.link = (frame, attributes, ...children) =>
      page.link(page.sourceState({ ...frame, side: this.place?.side }), attributes, ...children);
    this.notice = new Notice(page);
    this.loader = new Loader(page, (error) => this.notice.showError(error));
    this.header = make("div", "source-header");
    this.callers = make("div", "source-callers");
    this.caveat = make("div", "source-caveat");
    const attributes = {
      class: "listing",
      tabindex: 0,
      role: "document",
      "aria-label": "Source text",
    };
    this.list = new VirtualList(ROW_HEIGHT, (index) => this.makeRow(index), {
      ...attributes,
      "data-main": !this.isPreview,
    });
    this.minimap = new Minimap(this.list);
    this.body = make(
      "div",
      "source-body",
      this.list.element,
      this.minimap.element,
      this.notice.element,
    );
    this.element = make(
      "section",
      { class: "source", "aria-label": "Source" },
      this.header,
      this.callers,
      this.caveat,
      this.body,
    );
    // A card's height depends on the width.
    let width = 0;
    new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width && contentRect.width !== width && this.advice?.advice.length)
        requestAnimationFrame(() => this.layOut());
      width = contentRect.width;
    }).observe(this.element);
    this.list.element.addEventListener("keydown", (event) => this.onKey(event));
    this.list.element.addEventListener("click", (event) => {
      const row = this.rows[this.list.indexAt(event)];
      if (row) this.moveTo(row.line);
    });
    // Following a link leaves the line that it is on as the place that Back returns to.
    this.list.element.addEventListener("pointerdown", (event) => {
      const row = this.rows[this.list.indexAt(event)];
      if (row && event.target instanceof Element && event.target.closest("a"))
        this.moveTo(row.line);
    });
    this.list.element.addEventListener("dblclick", () => this.isPreview && this.openInFull());
  }

  /**
   * Brings the figures up to date, and scrolls only if the place is a new one.
   * @param {Place | null | undefined} place
   */
  show(place) {
    const { page } = this;
    this.place = place ?? null;
    if (!place || (place.file_id === null && place.function_id === null)) {
      this.loader.forget();
      this.clear();
      this.notice.show("No source", "choose a line or a function to see its source here");
      return;
    }
    const side = place.side ?? page.state.get("side");
    const key = `${side} ${place.file_id ?? `function ${place.function_id}`}`;
    const placeKey = `${key} ${place.line}`;
    if (placeKey !== this.placeKey) this.needsScroll = true;
    this.placeKey = placeKey;
    const which =
      place.file_id === null ? { function: place.function_id } : { file: place.file_id };
    const parameters = page.selected({ ...which, side });
    this.parameters = parameters;
    const known = this.texts.get(key);
    const job = () => page.ask("source", { ...parameters, limit: known ? 1 : PART_LINES });
    this.loader.loadWith(parameters, job, (answer) =>
      this.accept(key, answer, known ?? new SourceText(answer)),
    );
    if (this.advice !== page.advice) this.layOut();
    if (this.file?.key === key) this.settle();
  }

  clear() {
    this.file = null;
    this.rows = [];
    this.list.reset(0);
    this.showHeadings();
  }

  /** @param {string} key @param {Source} answer @param {SourceText} text */
  accept(key, answer, text) {
    // A live profile may get a file's text later than its first samples.
    if (answer.origin === "profile" || (answer.origin && !this.page.isLive))
      this.texts.keep(key, text);
    const byLine = new Map(answer.lines.map((line) => [line.line ?? 0, line]));
    const hottest = answer.lines.reduce((most, line) => Math.max(most, line.total), 0);
    if (this.file?.key !== key) this.needsScroll = true;
    this.file = { key, answer, text, byLine, hottest };
    this.layOut();
    if (this.rows.length) this.notice.hide();
    else
      this.notice.show(
        "No source",
        answer.caveat ?? "this code has no line numbers; build it with -g, and record again",
      );
    this.settle();
    this.owner.onAnswer(answer);
  }

  /** The rows that go beneath a line. @param {SourceLine} line @returns {(() => HTMLElement)[]} */
  remarksOf(line) {
    if (!this.file) return [];
    const { answer, text, hottest } = this.file;
    const lineText = () => text.lines[(line.line ?? 0) - 1] ?? "";
    const hasCalls = line.calls.length > 0 && line.total >= hottest * LEAST_CALLS_SHARE;
    const calls = hasCalls ? [() => callsRow(line, lineText(), answer.total, this.link)] : [];
    const isOtherSide =
      ((this.place?.side ?? this.page.state.get("side")) === "before") !==
      (this.page.state.get("side") === "before");
    const pieces = this.owner.omitsAdvice || isOtherSide ? [] : adviceFor(this.page, line);
    return [...calls, ...pieces.flatMap((piece) => this.cardRows(adviceCard(piece)))];
  }

  /** A card is taller than a row, so empty rows make room for it. @param {HTMLElement} card */
  cardRows(card) {
    const row = make("div", "source-remark card", card);
    this.list.body.append(row);
    const count = Math.ceil((card.offsetHeight + 4) / ROW_HEIGHT);
    row.remove();
    return Array.from({ length: count }, (_, index) => () => (index ? make("div", "filler") : row));
  }

  /** Rows come and go with the figures, so the line at the top is held in place. */
  layOut() {
    this.advice = this.page.advice;
    if (!this.file) return;
    const { text, byLine, hottest } = this.file;
    const scroller = this.list.element;
    const topLine = this.rows[Math.floor(scroller.scrollTop / ROW_HEIGHT)]?.line;
    const offset = topLine ? scroller.scrollTop - this.indexOf(topLine) * ROW_HEIGHT : 0;
    this.minimap.element.hidden = !text.lineCount;
    const beyond = [...byLine.keys()].filter((line) => line > text.lineCount);
    const heat = new Map();
    this.rows = [];
    for (const line of [...Array.from({ length: text.lineCount }, (_, at) => at + 1), ...beyond]) {
      const figures = byLine.get(line);
      if (figures) heat.set(this.rows.length, heatOf(figures.total, hottest));
      this.rows.push({ line });
      if (figures) this.rows.push(...this.remarksOf(figures).map((remark) => ({ line, remark })));
    }
    const { rows } = this;
    this.list.reset(rows.length);
    if (topLine) scroller.scrollTop = this.indexOf(topLine) * ROW_HEIGHT + offset;
    this.minimap.show({
      count: rows.length,
      heat,
      text: (row) => (rows[row].remark ? "" : text.lines[rows[row].line - 1]),
    });
  }

  /** Puts the cursor on the place that was asked for. */
  settle() {
    if (this.needsScroll && this.file && this.place) {
      const { lines, functions } = this.file.answer;
      const owner = functions.find((each) => each.function_id === this.place?.function_id);
      const hottest = lines.find((line) => line.total === this.file?.hottest);
      this.cursor = this.place.line ?? owner?.line ?? hottest?.line ?? 1;
      this.scrollToCursor(owner?.line === this.cursor ? owner : undefined);
      this.needsScroll = false;
    }
    this.markCursor();
  }

  /**
   * @param {Frame} [entered] A function that the cursor is at the head of. What matters then is its
   *   hottest line, which takes the cursor if the head cannot be seen with it.
   */
  scrollToCursor(entered) {
    const inside = this.file?.answer.lines.filter(
      (line) => entered && line.function_id === entered.function_id,
    );
    const hottest = inside?.sort((a, b) => b.total - a.total)[0]?.line;
    const [head, hot] = [this.indexOf(this.cursor), this.indexOf(hottest ?? this.cursor)];
    if (hottest && (hot < head || hot - head > this.list.rowsPerPage - 3)) this.cursor = hottest;
    this.list.centre(this.indexOf(this.cursor));
    this.list.reveal(Math.max(hot, this.indexOf((hottest ?? this.cursor) + 1)));
    // What stands beneath the line may be taller than the pane.
    this.list.reveal(this.indexOf(this.cursor));
  }

  /** The first row of a line, or of the next one that is listed. @param {number} line */
  indexOf(line) {
    let [low, high] = [0, this.rows.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.rows[middle].line < line) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** @param {number} index */
  makeRow(index) {
    const { line, remark } = this.rows[index];
    if (remark || !this.file) return remark?.() ?? make("div");
    const { text, byLine } = this.file;
    this.fetchText(text, line);
    const row = lineRow(line, text.highlighter.tokens(line - 1), byLine.get(line), {
      ...this.file,
      link: this.link,
    });
    if (line === this.cursor) row.setAttribute("aria-current", "true");
    return row;
  }

  /** @param {SourceText} text @param {number} line */
  fetchText(text, line) {
    const offset = text.claimPart(line);
    if (offset === null) return;
    const loader = new Loader(this.page, (error) => this.notice.showError(error));
    loader.load("source", { ...this.parameters, offset, limit: PART_LINES }, (answer) => {
      text.add(answer);
      this.layOut();
    });
  }

  markCursor() {
    for (const row of this.list.shown.values()) {
      if (Number(row.dataset.line) === this.cursor) row.setAttribute("aria-current", "true");
      else row.removeAttribute("aria-current");
    }
    this.showHeadings();
  }

  /** The function that the cursor is in. */
  get currentFunction() {
    const functions = this.file?.answer.functions ?? [];
    const id = this.file?.byLine.get(this.cursor)?.function_id;
    const above = functions.filter((each) => (each.line ?? 0) <= this.cursor);
    return functions.find((each) => each.function_id === id) ?? above.at(-1);
  }

  showHeadings() {
    const answer = this.file?.answer;
    const path = visible(answer?.file ?? "");
    fillIfChanged(this.header, path, () => [
      make("h2", "", baseName(path)),
      make(
        "span",
        { class: "source-folder", title: path },
        make("bdi", "", path.slice(0, -baseName(path).length - 1)),
      ),
      make("span", "spacer"),
      path &&
        this.isPreview &&
        iconButton("code", "Open in the Source tab (Enter)", () => this.openInFull()),
    ]);
    const caveat = answer?.caveat;
    this.element.classList.toggle("no-lines", !this.rows.length);
    fillIfChanged(this.caveat, caveat ?? "", () => (caveat ? sentence(caveat) : []));
    const current = this.currentFunction;
    const total = answer?.total ?? 0;
    fillIfChanged(this.callers, [current, total], () => {
      if (!current) return [];
      const pills = current.callers.map((caller) =>
        callPill(caller, `${caller.name}  ${formatPlace(caller)}`, total, this.link),
      );
      return [
        make("span", "name", visible(current.name)),
        make("b", "", formatShare(current.total, total)),
        make("span", "faint", pills.length ? "called from" : "has no caller"),
        make("span", "pills", pills),
      ];
    });
  }

  /** @param {number} line */
  moveTo(line) {
    this.cursor = line;
    this.list.reveal(this.indexOf(line));
    this.markCursor();
    if (!this.owner.onMove) return;
    this.placeKey = `${this.file?.key} ${line}`;
    this.owner.onMove(line);
  }

  openInFull() {
    const { page, place, file } = this;
    if (!place || !file) return;
    const where = { file_id: file.answer.file_id, line: this.cursor || null };
    page.state.go(page.sourceState({ ...place, ...where }));
  }

  /** Goes to the next line in the order of heat. @param {1 | -1} direction */
  stepByHeat(direction) {
    const lines = [...(this.file?.answer.lines ?? [])].sort((a, b) => b.total - a.total);
    const at = lines.findIndex((line) => line.line === this.cursor);
    const next = lines.at(at < 0 ? 0 : (at + direction) % lines.length)?.line;
    if (!next) return;
    this.list.centre(this.indexOf(next));
    this.moveTo(next);
  }

  /** @param {Frame | undefined} frame */
  follow(frame) {
    if (frame) this.page.openSource({ ...frame, side: this.place?.side });
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.target !== this.list.element) return;
    const at = this.indexOf(this.cursor);
    const current = this.currentFunction;
    dispatchKey(event, {
      ...this.list.cursorKeys(at, (index) => {
        const isPastCursor = index > at && this.rows[index].line === this.cursor;
        this.moveTo(this.rows[isPastCursor ? this.indexOf(this.cursor + 1) : index].line);
      }),
      Enter: () =>
        this.isPreview
          ? this.openInFull()
          : this.follow(this.file?.byLine.get(this.cursor)?.calls[0]),
      u: () => this.follow(current?.callers[0]),
      f: () => current && this.page.focusOn(current),
      n: () => this.stepByHeat(1),
      N: () => this.stepByHeat(-1),
    });
  }
}
