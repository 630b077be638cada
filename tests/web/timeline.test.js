// The timeline, and the selections that are made in it.
import assert from "node:assert/strict";
import { formatShare, formatTime } from "../../web/format.js";
import { app } from "./sketches.js";
import { dwellJson, pageTest, viewOf, writeSketch } from "./support.js";

const PROFILE = writeSketch("app.dwell", app());
const appUrl = viewOf(PROFILE);

pageTest("a dragged range gives the numbers of dwell report --from --to", async (visitor, page) => {
  await visitor.open(await appUrl("?no-fold=1"));
  await visitor.dragTimeline(0.333, 0.871, "app");
  const [from, to] = [visitor.parameter("from"), visitor.parameter("to")];
  assert.deepEqual([from, to], ["0.333s", "0.871s"]);
  const report = dwellJson("report", PROFILE, "--from", from, "--to", to);
  const expected = report.rows.map((row) => [
    `${row.file.split("/").pop()}:${row.line}`,
    formatShare(row.total, report.total),
    formatTime(row.total),
  ]);
  const shown = () => visitor.rows("Hot lines", ".where", ".share b", ".amount");
  assert.deepEqual(await shown(), expected);
  assert.deepEqual(expected[1], ["app.c:10", "55.8%", "300 ms"]);
  await visitor.after(page.reload());
  assert.deepEqual(await shown(), expected);
  await visitor.dragTimeline(0.871, 0.6, "app");
  assert.deepEqual([visitor.parameter("from"), visitor.parameter("to")], ["0.333s", "0.6s"]);
  await visitor.after(page.goBack());
  assert.deepEqual(await shown(), expected);
  await visitor.after(page.goBack());
  assert.equal(await visitor.text(".selected-total"), "1.00 s");
});

pageTest(
  "lanes have their states' colours and stacks, also when zoomed and panned",
  async (visitor, page) => {
    await visitor.open(await appUrl());
    const [running, waiting] = [
      await visitor.themeColour("running"),
      await visitor.themeColour("waiting-soft"),
    ];
    const colours = async (...parts) => {
      const points = await Promise.all(parts.map((part) => visitor.timelinePoint(part, "app")));
      return Promise.all(points.map((point) => visitor.colourAt(point)));
    };
    assert.deepEqual(await colours(0.45, 0.55, 0.85), [running, waiting, running]);
    await visitor.after(page.mouse.move(...(await visitor.timelinePoint(0.6, "app"))));
    assert.match(
      await visitor.text(".tooltip"),
      /Waiting: sleep for 300 ms usleep usleep.c:31 main app.c:10/,
    );
    await visitor.press("+");
    assert.deepEqual(await colours(0.35, 0.45, 0.95), [running, waiting, waiting]);
    await visitor.after(page.mouse.wheel(2000, 0));
    assert.deepEqual(await colours(0.05, 0.55, 0.65), [waiting, waiting, running]);
    await page.waitForURL(/window=500000000-1000000000/);
    await visitor.after(page.mouse.dblclick(...(await visitor.timelinePoint(0.9, "app"))));
    assert.equal(await visitor.text(".source-line[aria-current]"), "20.0% 11 copy(a, b);");
  },
);

pageTest("parked threads fold away, and threads can be picked", async (visitor, page) => {
  await visitor.open(await appUrl("?state=all"));
  const names = () => visitor.texts(".lane:not(.lane-track) .name");
  assert.deepEqual(await names(), ["app", "app", "3 parked threads"]);
  await visitor.after(page.locator(".lane-parked .disclosure").click());
  assert.deepEqual((await names()).slice(3), ["pool-1", "pool-2", "pool-3"]);
  await visitor.after(page.getByText("pool-1").click());
  await visitor.after(page.getByText("pool-3").click({ modifiers: ["Control"] }));
  assert.equal(await visitor.text(".chip"), "Threads pool-1, pool-3");
  assert.deepEqual(await visitor.rows("Hot lines", ".where", ".amount"), [["cond.c:10", "2.00 s"]]);
});

pageTest("keys select a range and a thread, and Escape undoes them", async (visitor, page) => {
  await visitor.open(await appUrl());
  for (const key of ["t", "End", "ArrowUp", " ", "ArrowRight"]) await page.keyboard.press(key);
  await page.keyboard.down("Shift");
  for (let step = 0; step < 5; step++) await page.keyboard.press("ArrowRight");
  await visitor.after(page.keyboard.up("Shift"));
  assert.deepEqual(
    ["from", "to", "pick"].map((name) => visitor.parameter(name)),
    ["0.02s", "0.12s", "t0"],
  );
  assert.equal(await visitor.text(".selected-total"), "100 ms");
  await visitor.press("Escape", "Escape");
  assert.equal(new URL(page.url()).search, "");
});

pageTest("marks and pauses show, and a mark can start the range", async (visitor, page) => {
  const sketch = "400x1 user main\npause 400\nresume 600\nat 600\n400x1 user main\nmark 800 loaded";
  await visitor.open(await viewOf(writeSketch("marked.dwell", sketch))());
  await visitor.after(page.mouse.move(...(await visitor.timelinePoint(0.5, "app"))));
  assert.match(await visitor.text(".tooltip"), /Sampling was paused/);
  await visitor.after(page.mouse.move(...(await visitor.timelinePoint(0.8, "app"))));
  assert.match(await visitor.text(".tooltip"), /Mark: loaded/);
  await page.getByLabel("Range from").fill("loaded");
  await visitor.press("Enter");
  assert.equal(await visitor.text(".selected-total"), "200 ms");
});

pageTest("of 1,000 threads, only those in view are fetched and drawn", async (visitor, page) => {
  const threads = Array.from(
    { length: 1000 },
    (_, at) => `thread ${200 + at} worker-${at}\n10 user work`,
  );
  let mostLanes = 0;
  page.on("request", (request) => {
    const lanes = new URL(request.url()).searchParams.get("lanes") ?? "";
    mostLanes = Math.max(mostLanes, lanes.split(",").length);
  });
  await visitor.open(await viewOf(writeSketch("many.dwell", threads.join("\n")))());
  await visitor.press("t", "End");
  const colour = await visitor.colourAt(await visitor.timelinePoint(0.5, "worker-999"));
  assert.equal(colour, await visitor.themeColour("running"));
  assert.ok(mostLanes > 5 && mostLanes < 30, `${mostLanes} lanes`);
  assert.ok((await page.locator(".lane").count()) < 30);
});

pageTest(
  "the labels of visits that overlap are not drawn over each other",
  async (visitor, page) => {
    const threads = [600, 20, 0, 10].map(
      (start, index) => `thread ${101 + index} worker
1000x1 user serve@app.c:2
visit request ${start} 300
`,
    );
    await visitor.open(await viewOf(writeSketch("visits.dwell", threads.join("")))());
    const lane = page.locator(".lane", { has: page.getByText("request", { exact: true }) });
    await lane.locator("canvas").evaluate((canvas) => {
      const context = canvas.getContext("2d");
      // Each painting begins with a transform.
      context.setTransform = () => (window.labels = []);
      context.fillText = (text, x) =>
        window.labels.push([text, Math.round((x * 10) / canvas.width)]);
    });
    await visitor.press("d");
    assert.deepEqual(await page.evaluate(() => window.labels), [
      ["request", 0],
      ["request", 6],
    ]);
  },
);
