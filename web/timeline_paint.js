// Paints the timeline's canvases. An answer is placed by its own times, so the last one can be
// shown stretched while a zoom waits for the next.
import { fitText, prepareCanvas } from "./canvas.js";
import { formatInstant, visible } from "./format.js";
import { shadeOf, SHADES } from "./states.js";

/** @typedef {import("./answers.js").Steps} Steps */
/** @typedef {import("./canvas.js").Theme} Theme */
/** @typedef {{from: number, to: number}} Stretch In nanoseconds. */

const PADDING = 3;
const TICK_PIXELS = 96;

/** @param {Stretch} view @param {number} width */
function scaleOf({ from, to }, width) {
  return (/** @type {number} */ ns) => ((ns - from) * width) / (to - from);
}

/** 1, 2 or 5 times a power of ten, and no less. @param {number} least */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, least)));
  return power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
}

/**
 * Fills beneath a series of steps.
 * @param {ReturnType<typeof prepareCanvas>} surface
 * @param {Stretch} view
 * @param {Steps} steps
 * @param {(step: number) => number} heightOf From 0 to 1. Anything above 0 shows.
 * @returns {Path2D} The outline, which ends on the baseline.
 */
function fillSteps(
  { context, width, height },
  view,
  { from_ns: from, to_ns: to, steps },
  heightOf,
) {
  const x = scaleOf(view, width);
  const [left, stride] = [x(from), (x(to) - x(from)) / steps];
  const [bottom, room] = [height - PADDING, height - 2 * PADDING];
  const path = new Path2D();
  // Reading it is a call into the browser.
  const density = devicePixelRatio;
  path.moveTo(left, bottom);
  for (let step = 0, last = 0; step <= steps; step++) {
    const part = step < steps ? Math.min(1, heightOf(step)) : 0;
    const rise = part > 0 ? Math.max(1, part * room) : 0;
    if (rise === last) continue;
    const edge = Math.round((left + step * stride) * density) / density;
    path.lineTo(edge, bottom - last);
    path.lineTo(edge, bottom - rise);
    last = rise;
  }
  context.fill(path);
  return path;
}

/**
 * A lane's states, stacked. Several threads are drawn against the most that were ever active at
 * once.
 * @param {HTMLCanvasElement} canvas
 * @param {Theme} theme
 * @param {Stretch} view
 * @param {Steps} steps
 * @param {import("./answers.js").Lane} lane
 */
export function paintLane(canvas, theme, view, steps, lane) {
  const surface = prepareCanvas(canvas);
  const sums = new Float32Array(steps.steps);
  const layers = SHADES.flatMap((shade) => {
    const series = Object.entries(lane.states).filter(([state]) => shadeOf(state) === shade);
    for (const [, values] of series) values.forEach((value, step) => (sums[step] += value));
    return series.length ? [{ shade, tops: sums.slice() }] : [];
  });
  const full =
    layers.findLast(({ shade }) => shade !== "idle")?.tops.reduce((a, b) => Math.max(a, b), 1000) ??
    1000;
  for (const { shade, tops } of layers.reverse()) {
    surface.context.fillStyle = theme(shade === "waiting" ? "waiting-soft" : shade);
    fillSteps(surface, view, steps, (step) => tops[step] / full);
  }
}

/**
 * A counter or the spans of a region.
 * @param {HTMLCanvasElement} canvas
 * @param {Theme} theme
 * @param {Stretch} view
 * @param {Steps} steps
 * @param {import("./answers.js").Track} track
 */
export function paintTrack(canvas, theme, view, steps, track) {
  const surface = prepareCanvas(canvas);
  const { context } = surface;
  const isLevel = track.unit === "bytes";
  const least = track.kind === "spans" || track.unit === "cores" ? 1 : 0;
  const full = track.values.reduce(
    (/** @type {number} */ most, value) => Math.max(most, value ?? 0),
    least,
  );
  context.fillStyle =
    theme(`track-${track.id}`) || theme(`track-${track.kind}`) || theme("track-counter");
  context.globalAlpha = isLevel ? 0.4 : 0.85;
  fillSteps(surface, view, steps, (step) => (track.values[step] ?? 0) / (full || 1));
  context.globalAlpha = 1;
  paintSpans(surface, theme, view, track.spans ?? []);
}

/**
 * Their ends and their labels. Those of several threads overlap, and the first has the room.
 * @param {ReturnType<typeof prepareCanvas>} surface
 * @param {Theme} theme
 * @param {Stretch} view
 * @param {NonNullable<import("./answers.js").Track["spans"]>} spans In any order.
 */
function paintSpans({ context, width, height }, theme, view, spans) {
  const x = scaleOf(view, width);
  const boxes = spans.map(({ start_ns: start, end_ns: end, text }) => ({
    left: Math.max(0, x(start)),
    right: Math.min(width, x(end)),
    text,
  }));
  for (const { left, right } of boxes)
    if (right - left > 4) context.clearRect(right - 1, 0, 1, height);
  context.font = `11px ${theme("font")}`;
  context.fillStyle = theme("text");
  let firstFree = 0;
  for (const { left, right, text } of boxes.sort((a, b) => a.left - b.left || b.right - a.right)) {
    if (left < firstFree || right - left <= 40) continue;
    const label = fitText(context, visible(text ?? ""), right - left - 10);
    context.fillText(label, left + 5, height / 2 + 0.5);
    firstFree = left + 5 + context.measureText(label).width;
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Theme} theme
 * @param {Stretch} view
 * @param {{time_ns: number, text: string}[]} marks
 */
export function paintRuler(canvas, theme, view, marks) {
  const { context, width, height } = prepareCanvas(canvas);
  if (!width) return;
  const x = scaleOf(view, width);
  const step = roundStep(((view.to - view.from) * TICK_PIXELS) / width);
  context.font = `11px ${theme("font")}`;
  for (let tick = Math.floor(view.from / step) * 5; (tick * step) / 5 <= view.to; tick++) {
    const [at, isMajor] = [Math.round(x((tick * step) / 5)), tick % 5 === 0];
    context.fillStyle = theme("line-strong");
    context.fillRect(at, height - (isMajor ? 16 : 4), 1, 16);
    context.fillStyle = theme("text-soft");
    const label = isMajor && formatInstant((tick * step) / 5, step);
    if (label && at + 5 + context.measureText(label).width <= width)
      context.fillText(label, at + 5, height - 13);
  }
  marks.forEach((mark, index) => {
    const at = Math.round(x(mark.time_ns));
    const room = Math.min(160, (marks[index + 1] ? x(marks[index + 1].time_ns) : width) - at - 12);
    const text = fitText(context, visible(mark.text), room);
    context.fillStyle = theme("mark");
    context.beginPath();
    context.roundRect(
      at,
      height - 21,
      text ? context.measureText(text).width + 10 : 5,
      16,
      [0, 4, 4, 0],
    );
    context.rect(at, height - 8, 1, 8);
    context.fill();
    context.fillStyle = theme("surface");
    context.fillText(text, at + 5, height - 12.5);
  });
}

/**
 * What lies over all rows.
 * @param {HTMLCanvasElement} canvas
 * @param {Theme} theme
 * @param {Stretch} view
 * @param {object} things
 * @param {import("./answers.js").Tracks | null} things.tracks For its marks and pauses.
 * @param {Stretch | null} things.range
 * @param {number | null} things.pointer
 * @param {number | null} things.now The end of a live recording.
 * @param {number} things.top The ruler's height.
 */
export function paintOverlay(canvas, theme, view, { tracks, range, pointer, now, top }) {
  const { context, width, height } = prepareCanvas(canvas);
  const x = scaleOf(view, width);
  /** @param {string} colour @param {number} left @param {number} right */
  const band = (colour, left, right, y = top, bottom = height) => {
    const [start, end] = [Math.max(-2, Math.round(left)), Math.min(width + 2, Math.round(right))];
    context.fillStyle = theme(colour);
    if (end >= start) context.fillRect(start, y, Math.max(1, end - start), bottom - y);
  };
  for (const pause of tracks?.pauses ?? [])
    paintPause(
      context,
      theme,
      Math.max(0, x(pause.start_ns)),
      Math.min(width, x(pause.end_ns)),
      top,
      height,
    );
  context.globalAlpha = 0.55;
  for (const mark of tracks?.marks ?? []) band("mark", x(mark.time_ns), x(mark.time_ns));
  context.globalAlpha = 1;
  if (range) {
    const [left, right] = [x(range.from), x(range.to)];
    band("veil", -1, left);
    band("veil", right, width + 1);
    band("range", left, right, 0, top);
    for (const edge of [left, right - 1]) band("accent", edge, edge + 1, 0);
    for (const edge of [left - 2, right - 3]) band("accent", edge, edge + 5, 0, 10);
  }
  if (now !== null) band("live", x(now), x(now) + 1, 0);
  if (pointer !== null) band("text", x(pointer), x(pointer), 0);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Theme} theme
 * @param {number} left
 * @param {number} right
 * @param {number} top
 * @param {number} bottom
 */
function paintPause(context, theme, left, right, top, bottom) {
  if (right < left) return;
  const height = bottom - top;
  context.save();
  context.beginPath();
  context.rect(left, top, Math.max(1, right - left), height);
  context.clip();
  context.fillStyle = theme("veil");
  context.fill();
  context.beginPath();
  for (let x = Math.floor(left / 8) * 8 - height; x < right; x += 8) {
    context.moveTo(x, bottom);
    context.lineTo(x + height, top);
  }
  context.strokeStyle = theme("line-strong");
  context.stroke();
  if (right - left > 64) {
    context.fillStyle = theme("surface");
    context.fillRect((left + right) / 2 - 26, top + height / 2 - 9, 52, 18);
    context.font = `11px ${theme("font")}`;
    context.textAlign = "center";
    context.fillStyle = theme("text-soft");
    context.fillText("Paused", (left + right) / 2, top + height / 2);
  }
  context.restore();
}
