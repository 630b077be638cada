// A piece of advice, as the Advice tab and the source listing show it.
import { prose } from "./controls.js";
import { icon, make } from "./dom.js";

/** @typedef {import("./answers.js").Piece} Piece */

/** @param {Piece} piece */
function gainOf({ bound, threads, idle }) {
  const whose = threads === 1 ? "its thread" : "its threads";
  if (idle) return "is in idle time";
  if (bound === null) return `is in nearly all the time of ${whose}`;
  return `could make ${whose} at most ${bound} as fast`;
}

/**
 * @param {Piece} piece
 * @param {...import("./dom.js").Child} place What stands beneath the title.
 */
export function adviceCard(piece, ...place) {
  return make(
    "article",
    "advice",
    make("h3", "", icon("bulb"), piece.rule, make("span", "", gainOf(piece))),
    ...place,
    make("p", "", prose(piece.evidence)),
    make("p", "", make("b", "", "Try: "), prose(piece.remedy)),
    make("p", "", make("b", "", "Gain: "), piece.gain),
  );
}

/** @param {import("./page.js").Page} page @param {import("./answers.js").Frame} line */
export function adviceFor({ advice }, { file_id: file, line }) {
  return (
    (line && advice?.advice.filter((piece) => piece.file_id === file && piece.line === line)) || []
  );
}

/**
 * Marks a table's row.
 * @param {import("./page.js").Page} page
 * @param {import("./answers.js").Frame} line
 */
export function adviceTag(page, line) {
  const [piece] = adviceFor(page, line);
  return (
    piece && make("span", { class: "tag tag-advice", title: `Advice: ${piece.rule}` }, icon("bulb"))
  );
}
