// Measures the page, and prints the figures as JSON. It opens a profile, or follows a command that
// has one thread: browser.js DWELL view PROFILE, or browser.js DWELL record COMMAND...
import { launchChromium, settle, startServer } from "../tests/web/browser.js";

const RANGES = [0.05, 0.08, 0.11, 0.14, 0.17];
const RANGE_LENGTH = 0.8;
const LIVE_MS = 5000;

/** In the page: notes when the hot lines and their source are next made anew and drawn. */
function watchRows() {
  const listOf = (label) => document.querySelector(`[aria-label="${label}"] .list-body`);
  const readRows = () => listOf("Hot lines")?.textContent ?? "";
  const oldRows = readRows();
  const whenDrawn = (label) =>
    new Promise((resolve) => {
      // Looking in every frame would make the browser produce frames that a user's does not.
      const observer = new MutationObserver((changes) => {
        const isRemade = changes.some((each) => each.target === listOf(label));
        if (!isRemade || readRows() === oldRows) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
      });
      observer.observe(document, { childList: true, subtree: true });
    });
  addEventListener("pointerup", (event) => (window.releasedAt = event.timeStamp), {
    once: true,
    capture: true,
  });
  window.rowsDrawn = whenDrawn("Hot lines");
  window.sourceDrawn = whenDrawn("Source text");
}

/** From letting go of the pointer to the new rows, and to the new figures in their source. */
async function dragMilliseconds(page, start) {
  const { x, y, width } = await page.locator(".lane canvas").first().boundingBox();
  await page.mouse.move(x + width * start, y + 5);
  await page.mouse.down();
  await page.mouse.move(x + width * (start + RANGE_LENGTH), y + 5);
  await page.evaluate(watchRows);
  await page.mouse.up();
  const milliseconds = await page.evaluate(async () => ({
    rows: (await window.rowsDrawn) - window.releasedAt,
    source: (await window.sourceDrawn) - window.releasedAt,
  }));
  await settle(page);
  return milliseconds;
}

/** What scripts and the document hold, after a visit to every tab and to the last thread. */
async function heapMegabytes(page) {
  for (const key of ["2", "3", "4", "5", "6", "1", "t", "End"]) {
    await page.keyboard.press(key);
    await settle(page);
  }
  const session = await page.context().newCDPSession(page);
  await session.send("HeapProfiler.collectGarbage");
  const usage = await session.send("Runtime.getHeapUsage");
  return (
    (usage.usedSize + (usage.embedderHeapUsedSize ?? 0) + (usage.backingStorageSize ?? 0)) / 1e6
  );
}

async function measureFile(page, start, url) {
  await page.goto(url);
  const firstRows = await page.evaluate(
    async () => performance.timeOrigin + (await window.rowsDrawn),
  );
  await settle(page);
  const figures = {
    first_rows_s: (firstRows - start) / 1e3,
    whole_screen_s: (Date.now() - start) / 1e3,
    ranges_ms: [],
  };
  for (const from of RANGES) figures.ranges_ms.push(await dragMilliseconds(page, from));
  return { ...figures, heap_mb: await heapMegabytes(page) };
}

/** In the page: the most by which the one thread's time on screen falls short of the clock's. */
async function watchLag(milliseconds) {
  const { started_unix_ms: started } = await (await fetch("api/summary")).json();
  let most = 0;
  for (const end = Date.now() + milliseconds; Date.now() < end;) {
    const [amount, unit] = document.querySelector(".selected-total").textContent.split(/\s/);
    // It stays on screen until the next frame.
    await new Promise(requestAnimationFrame);
    most = Math.max(most, (Date.now() - started) / 1e3 - amount * ({ s: 1, ms: 1e-3 }[unit] ?? 0));
  }
  return most;
}

async function measureLive(page, url) {
  await page.goto(`${url}?state=all`);
  await page.evaluate(() => window.rowsDrawn);
  await settle(page);
  return { most_behind_s: await page.evaluate(watchLag, LIVE_MS) };
}

const [dwell, verb, ...words] = process.argv.slice(2);
const browser = await launchChromium();
let server;
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.addInitScript(watchRows);
  const start = Date.now();
  const isLive = verb === "record";
  const options = isLive ? ["--view", "-o", "live.dwell"] : [];
  server = await startServer(dwell, [verb, "--no-open", ...options, "--", ...words]);
  const figures = isLive ? measureLive(page, server.url) : measureFile(page, start, server.url);
  console.log(JSON.stringify(await figures));
} finally {
  await server?.stop();
  await browser.close();
}
