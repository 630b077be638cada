// The call tree, top-down or inverted. It opens on the heaviest path, and fetches what lies deeper
// as nodes are opened.
import { focusButton, nameCell, placeCell, selfColumn, totalColumns, waitTag } from "./columns.js";
import { searchField, segments } from "./controls.js";
import { icon, make, oncePerFrame } from "./dom.js";
import { formatShare } from "./format.js";
import { TreeModel } from "./tree_model.js";
import { TableWithSource } from "./view.js";

/** @typedef {import("./answers.js").Tree} Tree */
/** @typedef {import("./page.js").Page} Page */
/** @typedef {import("./tree_model.js").Branch} Branch */
/** @typedef {import("./tree_model.js").TreeRow} TreeRow */

const NODES = 1500;
const MOST_NODES = 20000;
const MOST_DEEPENED = 16;

/** @param {Page} page */
export function directionControl(page) {
  /** @type {import("./controls.js").Choices} */
  const choices = [
    ["", "Top-down"],
    ["1", "Inverted"],
  ];
  return segments(page, "inverted", "Direction", choices, { zoom: null });
}

/** The parameters that give a tree its shape. @param {Page} page */
export function shapeOf({ state }) {
  return { inverted: state.flag("inverted"), recursion: state.get("recursion") };
}

/** @param {TreeRow} row */
const depthOf = ({ branch, isRest }) => branch.node.depth + Number(isRest);
/** @param {Branch} branch */
const canOpen = (branch) => branch.children.length > 0 || branch.more > 0;

export class TreeView {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    this.model = new TreeModel();
    /**
     * @type {Map<string, number>} The paths that are fetched apart from the rest, with their
     *   limits.
     */
    this.deepened = new Map();
    /** @type {Tree | null} */
    this.answer = null;
    /** What the tree was last opened for. */
    this.opened = { shape: "", selection: "", search: "" };
    /** @type {TableWithSource<TreeRow>} */
    this.view = new TableWithSource(
      page,
      {
        label: "Call tree",
        role: "treegrid",
        key: ({ branch, isRest }) => `${branch.path}${isRest ? "+" : ""}`,
        onOpen: ({ branch, isRest }) =>
          isRest ? this.deepen(branch) : page.openSource(branch.frame),
        keys: (row) => this.keysOf(row),
        attributes: (row) => ({
          "aria-level": depthOf(row) + 1,
          "aria-expanded":
            !row.isRest && canOpen(row.branch) && `${this.model.open.has(row.branch.path)}`,
          class: !row.isRest && row.branch.frame.matches && "match",
          style: { "--depth": depthOf(row) },
        }),
      },
      (row) => row.branch.frame,
    );
    this.element = this.view.element;
    /** @type {import("./controls.js").Choices} */
    const groupings = [
      ["function", "Functions"],
      ["line", "Lines"],
    ];
    this.tools = [
      directionControl(page),
      segments(page, "nodes", "Nodes", groupings),
      searchField(page, "Find"),
    ];
    this.view.table.element.addEventListener(
      "scroll",
      oncePerFrame(() => this.outdent()),
    );
  }

  update() {
    const { page } = this;
    const shape = { ...shapeOf(page), by: page.state.get("nodes") };
    const wanted = {
      shape: JSON.stringify(shape),
      selection: JSON.stringify(page.selected()),
      search: page.state.get("search"),
    };
    if (wanted.shape !== this.opened.shape) this.deepened.clear();
    const parameters = page.selected({ ...shape, search: wanted.search });
    // A node's answer replaces what lies beneath it, so it is grafted before its descendants'.
    const parts = [...new Map([["", NODES], ...this.deepened])].sort(
      ([a], [b]) => a.length - b.length,
    );
    const job = () =>
      Promise.all(
        parts.map(([path, limit]) => {
          const answer = page.ask("tree", { ...parameters, path, limit });
          // A path may not occur in a new selection.
          return path ? answer.catch(() => null) : answer;
        }),
      );
    this.view.loader.loadWith([parameters, parts], job, (answers) => {
      answers.forEach((answer, at) => answer && this.model.graft(parts[at][0], answer));
      this.answer = answers[0];
      const target = this.openFor(wanted);
      if (target) this.view.table.chosenKey = target.path;
      this.showRows();
      if (target) this.view.table.list.centre(this.view.table.cursor);
      this.outdent();
    });
  }

  /**
   * Opens what a new shape, selection or search calls for. More samples alone change nothing.
   * @param {TreeView["opened"]} wanted
   * @returns {Branch | undefined} Where the cursor should go.
   */
  openFor(wanted) {
    const { model, opened } = this;
    if (!model.roots.length) return undefined;
    this.opened = wanted;
    if (wanted.shape !== opened.shape) model.open.clear();
    if (wanted.search && wanted.search !== opened.search) return model.openMatches();
    if (wanted.shape === opened.shape && wanted.selection === opened.selection) return undefined;
    const path = model.openHeaviest(this.answer?.total ?? 0);
    if (this.page.state.flag("inverted")) return path[0];
    return path.findLast((branch) => branch.frame.own) ?? path.at(-1);
  }

  showRows() {
    const { answer, page } = this;
    if (!answer) return;
    /** @param {TreeRow} row */
    const tallyOf = ({ branch, isRest }) =>
      isRest ? { total: branch.more, self: 0 } : branch.node;
    /** @type {import("./table.js").Column<TreeRow>[]} */
    const columns = [
      ...[...totalColumns(answer), selfColumn(answer)].map((column) => ({
        ...column,
        cell: (/** @type {TreeRow} */ row) => column.cell(tallyOf(row)),
      })),
      {
        title: page.state.flag("inverted")
          ? "Function, and its callers"
          : "Function, and what it calls",
        kind: "main indented",
        cell: (row) => this.nodeCell(row),
      },
    ];
    const rest = answer.more
      ? [`${formatShare(answer.more, answer.total)} is in lighter roots`]
      : [];
    this.view.notice.explain({ ...answer }, this.model.roots.length);
    this.view.show(columns, [...this.model.rows(), ...rest]);
    this.outdent();
  }

  /** @param {TreeRow} row */
  nodeCell({ branch, isRest }) {
    if (isRest)
      return make(
        "button",
        { class: "rest", tabindex: -1, onclick: () => this.deepen(branch) },
        "Lighter calls…",
      );
    const { frame, node } = branch;
    /** @param {MouseEvent} event */
    const onclick = (event) => this.toggle(branch, event.altKey);
    return [
      canOpen(branch)
        ? make(
            "button",
            { class: "disclosure", tabindex: -1, "aria-label": "Open or close", onclick },
            icon("chevron"),
          )
        : make("span", "disclosure"),
      nameCell(frame),
      node.repeats > 1 &&
        make("span", { class: "tag", title: "Deepest recursion" }, `×${node.repeats}`),
      placeCell(frame),
      !branch.children.length && waitTag(node),
      focusButton(this.page, frame),
    ];
  }

  /**
   * Deep stacks would run off to the right, so indentation counts from the shallowest row in view.
   */
  outdent() {
    const { table } = this.view;
    const depths = [...table.list.shown.keys()]
      .flatMap((index) => table.rowAt(index) ?? [])
      .map(depthOf);
    table.element.style.setProperty("--least-depth", `${depths.length ? Math.min(...depths) : 0}`);
  }

  /** @param {Branch} branch @param {boolean} [followsHeaviest] */
  toggle(branch, followsHeaviest = false) {
    const { open } = this.model;
    if (followsHeaviest || !open.delete(branch.path)) open.add(branch.path);
    if (followsHeaviest) this.model.openHeaviest(branch.node.total, branch);
    this.showRows();
    if (open.has(branch.path) && branch.more && !branch.children.length) this.deepen(branch);
  }

  /** @param {Branch} branch */
  deepen({ path }) {
    const { deepened } = this;
    // Heavier children may have used up the last limit with their own descendants.
    const limit = Math.min(MOST_NODES, (deepened.get(path) ?? NODES) * 4);
    deepened.delete(path);
    deepened.set(path, limit);
    if (deepened.size > MOST_DEEPENED) deepened.delete([...deepened.keys()][0]);
    this.update();
  }

  /** @param {TreeRow} row */
  keysOf({ branch, isRest }) {
    const { table } = this.view;
    const isOpen = !isRest && this.model.open.has(branch.path) && canOpen(branch);
    const parent = isRest ? branch : branch.parent;
    const toggle = () => (isRest ? this.deepen(branch) : canOpen(branch) && this.toggle(branch));
    return {
      ArrowRight: () => (isOpen ? table.moveTo(table.cursor + 1) : toggle()),
      ArrowLeft: () => (isOpen ? toggle() : parent && table.moveTo(table.indexOf(parent.path))),
      " ": toggle,
      "*": () => this.toggle(branch, true),
    };
  }
}
