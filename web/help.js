// The overlay that lists the keys.
import { iconButton, make } from "./dom.js";

/**
 * @typedef {[keys: string, meaning: string, needsServer?: boolean][]} KeyList Keys are apart by
 *   spaces.
 */

/** @type {[title: string, keys: KeyList][]} */
const SECTIONS = [
  [
    "Anywhere",
    [
      ["1 … 9", "Show one of the first nine tabs"],
      ["/", "Filter or find"],
      ["T V", "Go to the timeline, or to the view", true],
      ["Esc", "Clear the focus, then the threads, then the range", true],
      ["I", "Show or hide idle time", true],
      ["S", "Hide system libraries", true],
      ["R", "Collapse recursion", true],
      ["P M", "Pause or resume; put a mark", true],
      ["D", "Light or dark"],
      ["Alt+←", "Back"],
    ],
  ],
  [
    "Timeline",
    [
      ["← →", "Move the cursor, and see the stack", true],
      ["Shift+← Shift+→", "Select a range", true],
      ["↑ ↓", "Choose a row", true],
      ["Space Shift+Space", "Select its thread, or add it", true],
      ["O", "Open or close the row", true],
      ["+ − 0", "Zoom in, out, or to everything", true],
      ["Z", "Zoom to the range", true],
      ["Ctrl+Wheel", "Zoom at the pointer; or pinch", true],
      ["Shift+Wheel", "Pan; or Alt and drag", true],
    ],
  ],
  [
    "Tables and trees",
    [
      ["↑ ↓", "Move; also J and K"],
      ["Enter", "Show the source; or double-click"],
      ["F", "Focus on the function", true],
      ["← →", "Close or open a node", true],
      ["*", "Open the heaviest path beneath", true],
    ],
  ],
  [
    "Flame graph",
    [
      ["← ↑ ↓ →", "Move"],
      ["Space", "Zoom in; or click"],
      ["Backspace Esc", "Zoom out a level, or fully"],
    ],
  ],
  [
    "Source",
    [
      ["N Shift+N", "Next cooler, or hotter, line"],
      ["Enter", "Go to what the line calls"],
      ["U", "Go up to the heaviest caller"],
      ["A", "Show or hide the assembly", true],
    ],
  ],
];

/** @param {import("./page.js").Page} page */
export function showHelp({ canSelect }) {
  if (document.querySelector("dialog")) return;
  const sections = SECTIONS.map(([title, keys]) => {
    const entries = keys
      .filter(([, , needsServer]) => canSelect || !needsServer)
      .flatMap(([names, meaning]) => [
        make(
          "dt",
          "",
          names
            .split(" ")
            .map((name) => (name === "…" ? name : make("kbd", "", name.replace(/(?<=.)\+/, " ")))),
        ),
        make("dd", "", meaning),
      ]);
    return (
      entries.length > 0 && make("section", "", make("h3", "", title), make("dl", "", entries))
    );
  });
  const dialog = make(
    "dialog",
    {
      class: "help",
      "aria-label": "Keys",
      onclose: () => dialog.remove(),
      onclick: (/** @type {Event} */ event) => event.target === dialog && dialog.close(),
    },
    make(
      "header",
      "",
      make("h2", "", "Keys"),
      iconButton("close", "Close", () => dialog.close()),
    ),
    make("div", "", sections),
  );
  document.body.append(dialog);
  dialog.showModal();
}
