// The server's sentences are the terminal's, and name its options. These name the page's controls.

/** @type {[RegExp, string][]} */
const CONTROLS = [
  [/--state running leaves that out/, "choose Running under States to leave that out"],
  [/(add|try) --state all/, "show all states"],
  [/; `dwell report --by \w+( --state all)?` lists/, "; the Breakdown tab lists"],
  [/see `dwell report --by function`/, "see the Functions tab"],
  [/--by function is safer/, "choosing Functions is safer"],
  [/matches --(?:thread|process|focus) (.*?);/, "matches “$1”;"],
  [/is in --region (.*?);/, "is in the region “$1”;"],
  [/between --from and --to/, "in this range"],
  [/`dwell info` says when it was on/, "the timeline shows when it was on"],
  [/--ignore leaves/, "what is ignored leaves"],
  [/--focus or --ignore depends/, "what is focused or ignored depends"],
];

/** @type {[RegExp, string][]} */
const WHILE_LIVE = [
  [/^the file ends before the names of (.*)\.$/, "The names of $1 are still being read."],
  [/are rough; .*/, "are rough so far."],
  [/^No sample was taken; .*/, "No sample has been taken yet."],
];

/**
 * An exported file has no such controls, and was selected on the command line.
 * @param {import("./page.js").Page} page
 * @param {string} text
 */
export function reword(page, text) {
  const rules = page.canSelect ? [...CONTROLS, ...(page.isLive ? WHILE_LIVE : [])] : [];
  return rules.reduce((old, [pattern, words]) => old.replace(pattern, words), text);
}
