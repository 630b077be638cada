// The views, on profiles with exact contents.
import assert from "node:assert/strict";
import { app, HOSTILE, MARKUP } from "./sketches.js";
import { dwell, dwellJson, pageTest, viewOf, word, writeSketch } from "./support.js";

const PROFILE = writeSketch("app.dwell", app());
const appUrl = viewOf(PROFILE);
const FILE_NAME = '[aria-label="Source"] h2';
const CURRENT_LINE = ".source-line[aria-current]";

pageTest(
  "the first screen has the hot lines and source, whose calls and callers are links",
  async (visitor, page) => {
    await visitor.open(await appUrl());
    const rows = await visitor.rows("Hot lines", ".share b", ".amount", ".where", ".main code");
    assert.deepEqual(rows[0], ["50.0%", "500 ms", "app.c:9", "crunch();"]);
    assert.equal(await visitor.text(CURRENT_LINE), "50.0% 9 crunch();");
    assert.equal(
      await visitor.text(".state-split"),
      "1.00 s Running 70.0% Waiting 30.0% 3.00 s idle, left out",
    );
    assert.deepEqual(await visitor.texts(".table .tag-wait"), ["sleep", "sleep"]);
    const margin = dwellJson("report", PROFILE).rows.find((row) => row.line === 5).margin_percent;
    const margins = new Map(await visitor.rows("Hot lines", ".where", "small"));
    assert.equal(margins.get("app.c:5"), `±${margin.toFixed(1)}`);

    await visitor.after(page.getByRole("row", { name: "app.c:5" }).dblclick());
    assert.equal(visitor.parameter("tab"), "source");
    assert.deepEqual(await visitor.texts(`${CURRENT_LINE} .token-comment`), ["        them. */"]);
    await visitor.after(page.locator(`${CURRENT_LINE} a`).click());
    assert.equal(await visitor.text(FILE_NAME), "table.c");
    assert.equal(await visitor.text(CURRENT_LINE), "1 int lookup(int i) {");
    assert.equal(await visitor.text('[data-line="2"]'), "40.0% 40.0% 2 return table[i];");
    await visitor.click("link", "crunch app.c:5");
    assert.match(await visitor.text(CURRENT_LINE), /^40.0% 5 /);
    await visitor.after(page.goBack());
    assert.equal(await visitor.text(FILE_NAME), "table.c");
  },
);

pageTest(
  "functions have callers and callees, and the focus survives a reload",
  async (visitor, page) => {
    await visitor.open(await appUrl("?tab=functions"));
    assert.deepEqual(await visitor.rows("Callees", ".self", ".main", ".where"), [
      ["50.0%", "crunch", "app.c:9"],
      ["30.0%", "usleep", "app.c:10"],
      ["20.0%", "memcpy", "app.c:11"],
    ]);
    await visitor.click("link", "crunch");
    assert.deepEqual(await visitor.rows("Callers", ".self", ".main"), [["50.0%", "main"]]);
    await visitor.click("button", /^Focus$/);
    await visitor.after(page.reload());
    assert.equal(await visitor.text(".chip"), "Focus crunch");
    assert.equal(await visitor.text(".selected-total"), "500 ms");
    assert.deepEqual(await visitor.rows("Callees", ".self", ".main"), [["80.0%", "lookup"]]);
  },
);

pageTest("a focus tells static namesakes apart", async (visitor, page) => {
  const sketch = "300x1 user main helper@one.c:2:1\n100x1 user main helper@two.c:2:1";
  await visitor.open(await viewOf(writeSketch("namesakes.dwell", sketch))("?tab=functions"));
  await page.getByRole("row", { name: /±.*two.c:1/ }).click();
  await visitor.press("f");
  assert.equal(await visitor.text(".chip"), "Focus helper");
  assert.equal(await visitor.text(".selected-total"), "100 ms");
  assert.equal(await visitor.colourAt(await visitor.timelinePoint(0.5, "app")), null);
  await visitor.press("Escape");
  assert.equal(await visitor.text(".selected-total"), "400 ms");
});

pageTest("the tree opens on the heaviest path, inverts, and hides libraries", async (visitor) => {
  const names = async () => (await visitor.rows("Call tree", ".name")).flat();
  await visitor.open(await appUrl("?tab=tree"));
  assert.deepEqual(await names(), ["start_main", "main", "crunch", "lookup", "usleep", "memcpy"]);
  await visitor.press("ArrowLeft", "ArrowLeft");
  assert.deepEqual(await names(), ["start_main", "main", "crunch", "usleep", "memcpy"]);
  await visitor.click("button", "Inverted");
  assert.deepEqual((await names()).slice(0, 5), [
    "lookup",
    "crunch",
    "main",
    "start_main",
    "usleep",
  ]);
  await visitor.click("checkbox", "Hide system libraries");
  assert.deepEqual((await visitor.rows("Call tree", ".name", ".share b"))[0], ["main", "50.0%"]);
});

pageTest("a tree collapses recursion, and fetches what its limit left out", async (visitor) => {
  const leaves = Array.from({ length: 1600 }, (_, at) => `2 user main wide leaf${at}`);
  const sketch = ["4000x1 user main even odd even odd", ...leaves, "1 user main rare deeper"];
  await visitor.open(await viewOf(writeSketch("tree.dwell", sketch.join("\n")))("?tab=tree"));
  const names = async () =>
    (await visitor.rows("Call tree", ".main")).flat().map((text) => text.replace(/app$/, ""));
  assert.deepEqual((await names()).slice(0, 6), ["main", "even", "odd", "even", "odd", "wide"]);
  await visitor.press("r");
  assert.equal((await names()).filter((name) => name.startsWith("odd")).length, 1);
  assert.ok(!(await names()).includes("rare"));
  await visitor.click("button", "Lighter calls");
  await visitor.after(visitor.page.getByRole("row", { name: "rare" }).getByLabel("Open").click());
  assert.ok((await names()).includes("deeper"));
});

pageTest("the flame graph zooms, finds, and opens source", async (visitor, page) => {
  await visitor.open(await appUrl("?tab=flame"));
  const box = await page.locator(".flame canvas").boundingBox();
  const at = (part, level) => [box.x + box.width * part, box.y + 18 + level * 21];
  await page.mouse.move(...at(0.6, 3));
  assert.match(await visitor.text(".tooltip"), /^usleep .* Total 30.0% · 300 ms/);
  assert.equal(await visitor.colourAt(at(0.7, 4)), null);
  await visitor.after(page.mouse.click(...at(0.3, 3)));
  await visitor.after(page.reload());
  await page.mouse.move(...at(0.7, 4));
  assert.match(await visitor.text(".tooltip"), /^lookup .* Total 40.0%/);
  await visitor.press("/");
  await visitor.after(page.keyboard.type("LOOK"));
  assert.equal(await visitor.text(".matched"), "40.0% matches");
  assert.equal(await visitor.colourAt(at(0.7, 4)), await visitor.themeColour("flame-match"));
  await visitor.after(page.mouse.dblclick(...at(0.7, 4)));
  assert.equal(await visitor.text(FILE_NAME), "table.c");
});

pageTest("waits go by reason, and idle time can be shown", async (visitor) => {
  await visitor.open(await appUrl("?tab=waits"));
  assert.deepEqual(await visitor.rows("Waits", ".amount", ".main b, .main code"), [
    ["300 ms", "Sleeping"],
    ["300 ms", "usleep(300000);"],
  ]);
  await visitor.click("checkbox", "Show idle time");
  assert.deepEqual((await visitor.rows("Waits", ".share b", ".amount"))[0], ["75.0%", "3.00 s"]);
  await visitor.click("tab", "Breakdown");
  assert.deepEqual((await visitor.rows("Breakdown", ".name")).flat().sort(), [
    "app",
    "pool-1",
    "pool-2",
    "pool-3",
  ]);
});

pageTest(
  "a long file is fetched as it is scrolled to, and its minimap leads to the heat",
  async (visitor, page) => {
    const text = Array.from({ length: 30000 }, (_, at) => `n${at + 1};`).join("\n");
    const sketch = `source big.c ${word(text)}\n60x1 user main@big.c:5:1\n40x1 user main@big.c:27000:1`;
    await visitor.open(await viewOf(writeSketch("long.dwell", sketch))("?tab=source"));
    assert.equal(await visitor.text(CURRENT_LINE), "60.0% 60.0% 5 n5;");
    const map = await page.locator(".minimap:visible").boundingBox();
    await visitor.after(page.mouse.click(map.x + 10, map.y + map.height * 0.9));
    assert.equal(await visitor.text('[data-line="27000"]'), "40.0% 40.0% 27000 n27000;");
    assert.ok((await page.locator(".source-line").count()) < 100);
  },
);

pageTest("two profiles are compared as a table and as a flame graph", async (visitor, page) => {
  await visitor.open(await viewOf(writeSketch("slow.dwell", app(1500)), PROFILE)());
  assert.match(await visitor.text(".verdict"), /^2.00× faster 2.00 s → 1.00 s/);
  const rows = await visitor.rows("Changes", ".where", ".change .better", ".amount");
  assert.deepEqual(
    rows.find(([where]) => where === "app.c:9"),
    ["app.c:9", "−1.00 s", "1.50 s"],
  );
  assert.deepEqual(
    rows.find(([where]) => where === "app.c:10"),
    ["app.c:10", null, "300 ms"],
  );
  await visitor.click("tab", "Change graph");
  const box = await page.locator(".flame canvas").boundingBox();
  await page.mouse.move(box.x + box.width * 0.3, box.y + 18 + 3 * 21);
  assert.match(
    await visitor.text(".tooltip"),
    /^crunch .* Change −1.00 s · −67% Before 1.50 s After 500 ms/,
  );
  await visitor.click("button", "Before");
  assert.equal(await visitor.text(".selected-total"), "2.00 s");
});

pageTest("a comparison's heading agrees with its rows, and has the warnings", async (visitor) => {
  /** It runs for 2 s, however those are spent. */
  const timed = (parseMs) => `${parseMs}x1 user parse@app.c:4:3
${1600 - parseMs}x1 user answer@app.c:9:8
400x1 runnable answer@app.c:9:8
`;
  const before = writeSketch("before.dwell", timed(400));
  const after = writeSketch("after.dwell", timed(1200));
  await visitor.open(await viewOf(before, after)());
  assert.equal(
    await visitor.text(".verdict"),
    "2 rows changed 2.00 s → 2.00 s duration, within the noise",
  );
  const warnings = [...dwell("diff", before, after).matchAll(/^! (.*)/gm)].map(([, text]) => text);
  assert.match(warnings[0], /^Waiting for a CPU took 20% of the time before and 20% after/);
  assert.equal(await visitor.text(".view .caveats summary span"), warnings[0]);
  await visitor.click("button", "Threads");
  assert.equal(await visitor.text(".verdict"), "No change beyond noise 2.00 s → 2.00 s duration");
});

pageTest("markup in names stays text in every view", async (visitor, page) => {
  await visitor.open(await viewOf(writeSketch("hostile.dwell", HOSTILE))());
  assert.ok((await visitor.texts(".lane .name")).includes("<script>"));
  assert.ok((await visitor.text(".caveats summary")).startsWith(MARKUP));
  for (const key of "23456781") {
    await visitor.press(key);
    await visitor.after(
      page.mouse.move(...(await visitor.timelinePoint(0.25 + key / 1e3, "<script>"))),
    );
    assert.equal(await page.locator("body :is(script, img)").count(), 0);
  }
  assert.equal((await visitor.texts(".tooltip .stack .name"))[0], MARKUP);
  assert.ok(
    (await visitor.rows("Hot lines", ".where", "code")).some(
      (row) => `${row}` === `<b>&amp;.c:1,${MARKUP}`,
    ),
  );
  assert.equal(await page.evaluate(() => window.broken), undefined);
});

pageTest("what is missing, empty or wrong is said, with a way out", async (visitor, page) => {
  const sketch =
    "150x1 user main\n50x1 user [incomplete] inflate\n50 runnable main\nloss 10 7\nunfinished";
  await visitor.open(await viewOf(writeSketch("lacking.dwell", sketch))());
  await page.locator(".caveats summary").click();
  assert.match(
    await visitor.text(".caveats"),
    /20.0% is in \[incomplete\].*choose Running under States.*dropped 7 samples/,
  );
  await visitor.open(await appUrl("?thread=nobody"));
  assert.match(
    await visitor.text(".view > .notice"),
    /^Nothing is selected .*“nobody”; the Breakdown tab lists/,
  );
  await visitor.click("button", "Select everything");
  assert.equal(await visitor.text(".selected-total"), "1.00 s");
  await page.getByLabel("Range from").fill("asleep");
  await visitor.press("Enter");
  assert.match(await visitor.text(".view > .notice"), /^This cannot be shown .*asleep/);
  await visitor.click("button", "Start again");
  assert.equal(await page.locator(".view > .notice").isVisible(), false);
});

pageTest(
  "keys alone reach source and help, in a small dark window",
  async (visitor, page) => {
    await visitor.open(await appUrl());
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 1024);
    await visitor.press("Enter", "Enter");
    assert.equal(await visitor.text(CURRENT_LINE), "3 static void crunch(void) {");
    await visitor.press("u", "n");
    assert.match(await visitor.text(CURRENT_LINE), /^40.0% 5 /);
    const dark = await visitor.themeColour("surface");
    await visitor.press("d");
    await visitor.after(page.reload());
    assert.deepEqual([dark, await visitor.themeColour("surface")], ["#17191e", "#ffffff"]);
    await visitor.press("?");
    assert.match(await visitor.text("dialog"), /Select a range/);
    await visitor.press("Escape");
    assert.equal(await page.locator("dialog").count(), 0);
  },
  { colorScheme: "dark", viewport: { width: 1024, height: 640 } },
);
