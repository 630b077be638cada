// What only some profiles have: advice, instructions, regions, other metrics and the like.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { formatBytes, formatTime } from "../../web/format.js";
import {
  compile,
  dwell,
  dwellJson,
  folder,
  pageTest,
  viewOf,
  word,
  writeSketch,
} from "./support.js";

// It runs for a CPU time, so that a loaded machine gives as many samples.
const INDIRECT = `#include <time.h>
static double cells[64];
static double cell(int i) { return cells[i]; }
double (*volatile reader)(int) = cell;
__attribute__((noinline)) double sum(double (*read)(int)) {
    double total = 0;
    for (int i = 0; i < 1000000; i++)
        total += read(i & 63);
    return total;
}
int main(void) {
    while (clock() < CLOCKS_PER_SEC / 2) cells[0] = sum(reader);
}
`;

const PHASES = `#include <dwell.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
char *volatile kept;
int main(void) {
    for (int i = 0; i < 5; i++) {
        dwell_region_enter("load");
        kept = memset(malloc(4000000), 1, 4000000);
        usleep(20000);
        dwell_region_exit();
        usleep(10000);
    }
}
`;

/** Line 40 gets advice, and is the second hottest. */
const ALLOCATING = `image /usr/lib/libc.so.6 lines
source app.c ${word("work();\n".repeat(80))}
1100x1 user main@app.c:3
900x1 user main@app.c:40 libc.so.6!malloc@malloc.c:1
`;
const allocatingUrl = viewOf(writeSketch("allocating.dwell", ALLOCATING));

pageTest(
  "a line stays in view above advice that is taller than the pane",
  async (visitor, page) => {
    await visitor.open(await allocatingUrl());
    await page.locator(".tag-advice").waitFor();
    await visitor.press("v", "ArrowDown");
    const [pane, card] = [
      await page.locator(".listing").boundingBox(),
      await page.locator(".listing .advice").boundingBox(),
    ];
    assert.ok(card.height + 40 > pane.height, "the card fits");
    const line = await page.locator('[data-line="40"][aria-current]').boundingBox();
    assert.ok(line.y >= pane.y && line.y + line.height <= pane.y + pane.height);
  },
  { viewport: { width: 1000, height: 480 } },
);

pageTest("the heading of advice has the bound that its text has", async (visitor) => {
  await visitor.open(await allocatingUrl("?tab=advice"));
  assert.match(await visitor.text(".advice h3"), / at most 1\.82× as fast$/);
  assert.match(await visitor.text(".advice p:last-child"), / at most 1\.82× as fast, or 1\.9\d× /);
});

pageTest(
  "advice stands beside its line, and instructions beside their source",
  async (visitor, page) => {
    dwell("record", "-q", "-o", "indirect.dwell", "--", compile("indirect", INDIRECT));
    const [advice] = dwellJson("advise", "indirect.dwell").advice;
    await visitor.open(await viewOf("indirect.dwell")());
    const tagged = (await visitor.rows("Hot lines", ".where", ".tag-advice")).filter(
      ([, tag]) => tag !== null,
    );
    assert.deepEqual(tagged[0], ["indirect.c:8", ""]);
    await visitor.click("tab", "Advice");
    assert.match(
      (await visitor.texts(".advice h3"))[0],
      new RegExp(`^${advice.rule}\\s.*its thread`),
    );
    assert.equal(
      (await visitor.texts(".advice p")).find((text) => text.startsWith("Gain")),
      `Gain: ${advice.gain}`,
    );
    await visitor.press("v", "Enter");
    assert.equal(
      (await visitor.texts(".listing .advice p"))[0],
      advice.evidence.replaceAll("`", ""),
    );
    const [card, next] = [
      await page.locator(".listing .advice").first().boundingBox(),
      await page.locator('[data-line="9"]').boundingBox(),
    ];
    assert.ok(card.y + card.height <= next.y, "the card covers the next line");

    await visitor.press("a");
    assert.match((await visitor.texts(".tag-loop"))[0], /^loop \d/);
    const call = page.locator(".assembly .of-line", { hasText: /call|blr/ });
    const callee = call.locator(".pill", { hasText: /cell$/ });
    assert.equal(await callee.count(), 1);
    await visitor.after(page.locator(".assembly button.target").last().click());
    const target = await visitor.text(".assembly [aria-current] .gutter-number");
    assert.match((await visitor.texts(".assembly button.target")).at(-1), new RegExp(target));
    await visitor.after(page.locator(".assembly .pill", { hasText: /cell$/ }).click());
    assert.match(await visitor.text(".assembly .routine"), /^cell /);
  },
);

pageTest(
  "regions have a table, a track and a selector, and the heap a track and metrics",
  async (visitor, page) => {
    dwell("record", "-q", "--memory", "-o", "phases.dwell", "--", compile("phases", PHASES));
    const region = dwellJson("report", "phases.dwell", "--by", "region").rows.find(
      (row) => row.name === "load",
    );
    await visitor.open(await viewOf("phases.dwell")("?tab=groups&group=region"));
    const rows = await visitor.rows("Breakdown", ".name", ".main + .number", ".number + .number");
    assert.deepEqual(
      rows.find(([name]) => name === "load"),
      ["load", "5", formatTime(region.mean)],
    );
    const tracks = await visitor.texts(".lane-track .name");
    for (const name of ["CPU", "Resident memory", "Page faults", "Heap", "load"])
      assert.ok(tracks.includes(name), `${name} of ${tracks}`);
    await visitor.after(page.locator(".lane-label", { hasText: "load" }).click());
    assert.equal(await visitor.text(".chip"), "Region load");
    const { total } = dwellJson("report", "phases.dwell", "--region", "load");
    assert.equal(await visitor.text(".selected-total"), formatTime(total));

    await visitor.press("Escape", "1");
    await visitor.after(page.getByLabel("Measure").selectOption("live-bytes"));
    const heaviest = dwellJson("report", "phases.dwell", "--metric", "live-bytes").rows.find(
      (row) => row.name === "main",
    );
    assert.deepEqual((await visitor.rows("Hot lines", ".where", ".amount"))[0], [
      "phases.c:9",
      formatBytes(heaviest.total),
    ]);
  },
);

pageTest("events are counted, and the collector has a track", async (visitor, page) => {
  const sketch =
    "image [gc] symbols\n60x1 user main\n40x1 user main cons [gc]!collect\nevent page-faults 5 1500 main@app.c:3";
  await visitor.open(await viewOf(writeSketch("events.dwell", sketch))());
  await visitor.after(page.getByLabel("Measure").selectOption("page-faults"));
  assert.deepEqual(await visitor.rows("Hot lines", ".where", ".amount"), [["app.c:3", "1,500"]]);
  const colours = [0.3, 0.8].map(async (part) =>
    visitor.colourAt(await visitor.timelinePoint(part, "Garbage collector")),
  );
  assert.deepEqual((await Promise.all(colours)).map(Boolean), [false, true]);
});

const PIPED = `#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
__attribute__((noinline)) void leaf(void) { getppid(); __asm__(""); }
int main(void) {
    for (int i = 0; i < 1200; i++) leaf();
    for (int i = 0; i < 34; i++) leaf();
    static char bytes[4000];
    mkfifo("queue", 0600);
    int queue = open("queue", O_RDWR);
    if (!fork()) return usleep(500000) || write(queue, bytes, sizeof bytes) < 0;
    return read(queue, bytes, sizeof bytes) < 0;
}
`;

pageTest("calls are counted, waits are named, and bytes are a metric", async (visitor, page) => {
  dwell("record", "-q", "--count", "leaf", "-o", "piped.dwell", "--", compile("piped", PIPED));
  await visitor.open(await viewOf("piped.dwell")("?tab=groups"));
  await visitor.click("button", "Calls");
  const calls = await visitor.rows("Counted calls", ".number", ".name", ".place");
  assert.deepEqual(calls.sort(), [
    ["1,200", "main", "piped.c:6"],
    ["1,234", "leaf", "piped.c:4"],
    ["34", "main", "piped.c:7"],
  ]);
  await visitor.after(page.getByRole("row", { name: "piped.c:7" }).dblclick());
  assert.match(await visitor.text('[aria-label="Source text"] [aria-current]'), /i < 34/);

  // On a busy machine, waits for a CPU would push the others out of view.
  await page.getByLabel("States").selectOption("blocked");
  await visitor.click("tab", "Waits");
  const waits = (await visitor.rows("Waits", ".main")).flat();
  assert.match(waits[waits.indexOf("For a pipe") + 1], /^on.*queue/);

  await page.getByLabel("States").selectOption("all");
  await visitor.after(page.getByLabel("Measure").selectOption("io-bytes"));
  const { total } = dwellJson("report", "piped.dwell", "--metric", "io-bytes");
  assert.equal(await visitor.text(".state-split"), `${formatBytes(total)} io-bytes`);
});

pageTest("an imported profile shows what it has, served or exported", async (visitor, page) => {
  writeFileSync(join(folder, "stacks.txt"), "main;parse 30\nmain;print 10\n");
  dwell("export", "stacks.txt", "--format", "html", "-o", "stacks.html");
  for (const url of [await viewOf("stacks.txt")(), `file://${folder}/stacks.html`]) {
    await visitor.open(url);
    assert.match(await visitor.text(".title"), /^stacks.txt .*imported from folded.*no timeline/);
    assert.equal(await page.locator(".timeline, .overview").isVisible(), false);
    assert.deepEqual((await visitor.rows("Hot lines", ".share b", ".name"))[1], ["75.0%", "parse"]);
  }
});

pageTest("a line under a mark leads to the function that it calls", async (visitor) => {
  const sketch = `source app.c ${word("void answer() {}\nvoid worker() {\nMARK;\nanswer();\n}\n")}
100x1 user worker@app.c:4:2+M.ANSWER%40worker@app.c:4:3 answer@app.c:1:1
10x1 user worker@app.c:4:2+M.ANSWER%40worker@app.c:4:3
`;
  await visitor.open(await viewOf(writeSketch("marked.dwell", sketch))());
  await visitor.press("v", "Enter");
  assert.match(await visitor.text(".source-line[aria-current]"), /4 answer\(\);$/);
  assert.deepEqual(await visitor.texts(".listing .calls .pill span"), ["answer"]);
  await visitor.press("Enter");
  assert.match(await visitor.text(".source-line[aria-current]"), /1 void answer/);
});
