import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { startHarness } from "./harness.js";

const harness = await startHarness();
after(harness.stop);

const DECODER = ["testdata/hlo/decoder-scan-b8.hlo.gz", "--device", "v5e"];
const decoder = harness.report(...DECODER, "--no-search");
const truth = harness.memplan("check", ...DECODER);

/** Runs a test on a page, which must raise no error and make no request. */
function onPage(name, path, run, options) {
  test(name, async () => {
    const { page, faults } = await harness.open(path(), options);
    await run(page);
    assert.deepEqual(faults, []);
    await page.close();
  });
}

function reportOfText(lines, ...flags) {
  const path = join(harness.folder, "program.hlo");
  writeFileSync(path, ["HloModule m", "ENTRY main {", ...lines, "}", ""].join("\n"));
  return harness.report(path, ...flags);
}

const stepOf = async (page) => Number(await page.getAttribute("#timeline", "aria-valuenow"));
const exactSizes = (page, part) => page.$$eval(`#buffers ${part} td:first-child`, (cells) => cells.map((cell) => Number(cell.title.replaceAll(",", ""))));
const sum = (sizes) => sizes.reduce((a, b) => a + b, 0);
const picture = (page, id) => page.$eval(id, (canvas) => canvas.toDataURL());

/** Gives the place of a step on a chart that is not zoomed. The margins are those in plot.js. */
async function placeOf(page, step) {
  const { width } = await page.locator("#timeline").boundingBox();
  const steps = Number(await page.getAttribute("#timeline", "aria-valuemax")) + 1;
  return { x: 58 + ((step + 0.5) / steps) * (width - 62), y: 120 };
}

onPage("clicking the peak lists buffers that add up to it", () => decoder, async (page) => {
  const { ops } = harness.memplan("ops", ...DECODER);
  await page.uncheck("#grouped");
  await page.click("#timeline", { position: await placeOf(page, 50) });
  assert.equal(await stepOf(page), 50);
  const elsewhere = [...(await exactSizes(page, "tbody")), (await exactSizes(page, "tfoot"))[0]];
  assert.equal(sum(elsewhere), ops[50].live_bytes);
  assert.deepEqual((await exactSizes(page, "tfoot")).slice(1), [ops[50].live_bytes]);

  await page.click("#timeline", { position: await placeOf(page, truth.peak_step) });
  assert.equal(await stepOf(page), truth.peak_step);
  await page.click("#buffers tfoot button");
  const sizes = await exactSizes(page, "tbody");
  assert.deepEqual(sizes, truth.buffers.map((buffer) => buffer.bytes));
  assert.deepEqual(await exactSizes(page, "tfoot"), [truth.peak_bytes - sum(sizes), truth.peak_bytes]);
});

onPage("the table sorts and searches, and still adds up", () => decoder, async (page) => {
  await page.uncheck("#grouped");
  await page.click("th >> text=Size");
  assert.equal((await exactSizes(page, "tbody"))[0], truth.buffers.at(-1).bytes);
  await page.fill("#search", "ARGUMENT bf16[nothing]");
  assert.deepEqual(await exactSizes(page, "tbody"), []);
  await page.fill("#search", "argument");
  const found = truth.buffers.filter((buffer) => buffer.kind === "argument");
  assert.ok((await page.textContent("#table-title")).includes(`(${found.length} of ${truth.buffers.length})`));
  assert.equal(sum(await exactSizes(page, "tbody")) + sum((await exactSizes(page, "tfoot")).slice(0, -1)), truth.peak_bytes);
});

onPage("dragging zooms, and a box shows its lifetime and its details", () => decoder, async (page) => {
  const whole = await picture(page, "#timeline");
  await page.dragAndDrop("#timeline", "#timeline", { sourcePosition: await placeOf(page, 100), targetPosition: await placeOf(page, 150) });
  await page.click("#timeline", { position: { x: 600, y: 120 } });
  assert.ok(Math.abs((await stepOf(page)) - 125) <= 3);
  await page.click("#zoom-all");
  await page.click("#to-peak");
  assert.equal(await picture(page, "#timeline"), whole);

  await page.click("#boxes", { position: await placeOf(page, truth.peak_step) });
  assert.match(await page.textContent("#buffer"), /Kindtemporary.*Shape.*Layout.*Size.*Unpadded.*models\.py:\d+/);
  assert.notEqual(await picture(page, "#timeline"), whole);
});

onPage("the keyboard reaches the chart, the table and the flame graph", () => decoder, async (page) => {
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const tabTo = async (selector) => {
    for (let stops = 0; !(await page.locator(`${selector}:focus`).count()); stops++) {
      assert.ok(stops < 40, `Tab does not reach ${selector}`);
      await press("Tab");
    }
  };
  await page.$eval("#grouped", (box) => box.click());
  await tabTo("#timeline");
  await press("Home", "ArrowRight", "ArrowRight");
  assert.match(await page.textContent("#table-title"), /Live at step 2 /);
  const whole = await picture(page, "#timeline");
  await press("+");
  assert.notEqual(await picture(page, "#timeline"), whole);
  await press("0", "p", "ArrowDown");
  assert.equal(await page.textContent("#buffer h3"), truth.buffers[0].name);
  await press("Escape");
  assert.equal(await page.textContent("#buffer"), "");

  await tabTo("#buffers tbody button");
  await press("Tab", "Enter");
  assert.equal(await page.textContent("#buffer h3"), truth.buffers[1].name);
  await tabTo("#flame button");
  await press("ArrowDown", "Enter");
  assert.deepEqual(await page.$eval("#flame :focus", ({ style }) => [style.top, style.width]), ["24px", "100%"]);
});

onPage("another memory space has its own buffers", () => decoder, async (page) => {
  await page.selectOption("#space", { index: 1 });
  const rows = [...(await exactSizes(page, "tbody")), ...(await exactSizes(page, "tfoot"))];
  assert.equal(rows.pop(), truth.spaces.vmem);
  assert.ok(rows.length > 1);
  assert.equal(sum(rows), truth.spaces.vmem);
});

const DUMP = ["testdata/formats/cpu.xplane.pb.gz", "--device", "h100"];

onPage("a profile offers its modules, and says why it has no proposals", () => harness.report(...DUMP), async (page) => {
  const { modules } = harness.memplan("check", ...DUMP);
  assert.match(await page.textContent("#plan"), /use the HLO from before optimization/);
  await page.selectOption("#module", { index: 1 });
  assert.equal((await exactSizes(page, "tfoot")).at(-1), modules[1].peak_bytes);
});

onPage("a batch that is not clear lists the axes to choose from", () => harness.report("testdata/hlo/neighbours-b4096.hlo.gz", "--device", "t4"), async (page) => {
  assert.match(await page.textContent("#batch p"), /not clear which axis is the batch/);
  assert.match(await page.textContent("#batch pre"), /^ +--axis \S+:0/);
});

const MARKUP = "</script><img src=x onerror=alert(1)>";

onPage("an op's name shows as text", () => reportOfText([
  `x = f32[64,64] parameter(0), metadata={op_name="${MARKUP}"}`,
  `y = f32[64,64] custom-call(x), custom_call_target="${MARKUP}", metadata={op_name="${MARKUP}/{{script}}\u202e" source_file="${MARKUP}" source_line=1}`,
], "--device", "h100"), async (page) => {
  for (const row of await page.locator("#buffers tbody tr").all()) {
    await row.click();
    assert.ok((await page.textContent("#buffer")).includes(MARKUP));
  }
  assert.ok((await page.textContent("#buffer")).includes("{{script}}\ufffd"));
  assert.ok((await page.textContent("#verdict")).includes(MARKUP));
  assert.equal(await page.locator("img").count(), 0);
});

onPage("a padded buffer shows its tile, and a better one", () => harness.report("testdata/cases/narrow-chain.hlo", "--device", "v3"), async (page) => {
  await page.click("#buffers tbody tr");
  assert.match(await page.textContent(".tiles"), /Now.*of the last \d+ × 128 tile.*Better.*reshape/);
  const [now, better] = await page.$$eval(".tile .used", (parts) => parts.map((part) => part.offsetWidth));
  assert.ok(0 < now && now < better);
});

const TIGHT = ["testdata/hlo/mlp-undonated-b4096.hlo.gz", "--device", "h100", "--memory", "900MiB"];
const tight = harness.report(...TIGHT);

onPage("the batch and the proposals are the commands' own, and fit a phone", () => tight, async (page) => {
  assert.match(await page.textContent("h1"), /^Does not fit on h100/);
  assert.match(await page.textContent("#batch .growth"), /one more adds/);
  assert.equal(await page.locator("#batch tbody tr").count(), harness.memplan("batch", ...TIGHT).table.length);
  assert.deepEqual(await page.locator(".proposal h3 + p").allTextContents(), harness.memplan("fit", ...TIGHT).proposals.map((proposal) => proposal.summary));
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
}, { viewport: { width: 360, height: 740 }, colorScheme: "dark" });

onPage("a proposal has its verdict, and its code can be copied", () => tight, async (page) => {
  const { proposals } = harness.memplan("fit", ...TIGHT);
  const words = { fits: /, fits/, "probably-fits": /, probably fits \(up to / };
  const titles = await page.locator(".proposal h3").allTextContents();
  proposals.forEach(({ verdict }, i) => assert.match(titles[i], words[verdict] ?? / over/));
  const { code } = proposals.filter((p) => p.in_source).flatMap((p) => p.edits).find((edit) => edit.code);
  await page.click(".code button");
  await page.waitForSelector(".code >> text=Copied");
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), code.trimEnd());

  await page.evaluate(() => Object.defineProperty(navigator, "clipboard", {}));
  await page.click(".code button");
  assert.equal(await page.evaluate(() => getSelection().toString()), code.trimEnd());
}, { permissions: ["clipboard-read", "clipboard-write"] });

const SHARDED = ["testdata/hlo/mlp-tp4-b4096.hlo.gz", "--device", "h100", "--memory", "200MiB"];

const sharded = () => harness.report(...SHARDED, "--no-search");

onPage("the verdict names its basis, its devices and a mesh that fits", sharded, async (page) => {
  const { fitting_mesh: mesh } = harness.memplan("check", ...SHARDED);
  const text = await page.textContent("#verdict");
  assert.match(text, /one device of 8\..*Predicted, without compiling/);
  assert.match(text, new RegExp(`It would fit on ${mesh.devices} devices.*--device ${mesh.slice} --mesh`));
});

const GPT2 = ["testdata/hlo/gpt2-b16.hlo.gz", "--device", "h100"];

onPage("like buffers share a row", () => harness.report(...GPT2, "--no-search"), async (page) => {
  const { buffers, peak_bytes: peak } = harness.memplan("check", ...GPT2);
  const attention = buffers.filter(({ shape }) => shape.startsWith("f32[192,1024,1024]"));
  const [first] = await exactSizes(page, "tbody");
  assert.equal(first, sum(attention.map(({ bytes }) => bytes)));
  assert.match(await page.textContent("#buffers tbody tr"), /^9.00.GiB12 ×.*f32\[192,1024,1024\].*\*/);
  assert.equal(sum(await exactSizes(page, "tbody")) + sum((await exactSizes(page, "tfoot")).slice(0, -1)), peak);
  await page.click("#buffers tbody tr");
  assert.match(await page.textContent("#buffer"), /Alike12 at the peak, which take 9.00.GiB/);
});

const LSTM = ["testdata/tf/lstm-train-b128-t1000/graph.pb.gz", "--device", "h100"];

onPage("a TensorFlow graph's forward loop is forward", () => harness.report(...LSTM, "--no-search"), async (page) => {
  const { ops } = harness.memplan("ops", ...LSTM);
  const { passes } = JSON.parse(await page.textContent("#data")).modules[0];
  const loop = ops.findLastIndex(({ name }) => /^sequential.*while/.test(name));
  assert.equal(passes.findLast(({ start }) => start <= loop).name, "forward");
  assert.ok(passes.find(({ name }) => name === "backward").start > loop);
});

onPage("after Back, the controls say what the figures are of", () => harness.report(...DUMP), async (page) => {
  const shown = () => page.evaluate(() => [
    ...[...document.querySelectorAll("select, input")].map((control) => [control.value, control.checked]),
    document.querySelector("main").textContent,
  ]);
  const fresh = await shown();
  await page.selectOption("#module", { index: 1 });
  await page.check("#everything");
  await page.fill("#search", "argument");
  const changed = await shown();
  await page.goto("about:blank");
  await page.goBack();
  await page.evaluate(() => new Promise((done) => setTimeout(done, 200))); // a browser restores controls after the load
  const back = await shown();
  assert.deepEqual(back, back.at(-1) === fresh.at(-1) ? fresh : changed);
});

for (const viewport of [{ width: 1280, height: 800 }, { width: 360, height: 740 }]) {
  onPage(`at ${viewport.width} pixels, a chosen row stays put, with its card in sight`, () => decoder, async (page) => {
    for (const [i, block] of ["start", "end", "center"].entries()) {
      const row = page.locator("#buffers tbody tr").nth(2 + i);
      await page.locator("#timeline").dispatchEvent("keydown", { key: "Escape" });
      await row.evaluate((element, block) => element.scrollIntoView({ block }), block);
      const before = await row.boundingBox();
      const y = before.y + before.height / 2;
      await page.mouse.click(before.x + 20, y);
      assert.deepEqual(await row.boundingBox(), before);
      assert.equal(await page.textContent("#buffer h3"), await row.locator("button").textContent());
      const card = await page.locator("#buffer").boundingBox();
      assert.ok(card.y >= 0 && card.y + card.height <= viewport.height, "the card is out of sight");
      assert.ok(y < card.y || y > card.y + card.height, "the card is under the pointer");
    }
  }, { viewport });
}

for (const width of [360, 768, 1200]) {
  onPage(`at ${width} pixels, each row's layer and source are in sight`, () => decoder, async (page) => {
    const edges = await page.$$eval("#buffers td:is(.of-layer, .of-source):not(:empty)", (cells) =>
      cells.map((cell) => cell.getBoundingClientRect().right));
    assert.ok(edges.length > 2 && edges.every((right) => right > 0 && right <= width));
    assert.ok(await page.$eval(".scroll", (box) => box.scrollWidth <= box.clientWidth));
  }, { viewport: { width, height: 740 } });
}

const padded = () => reportOfText([
  "large = f32[8192,100]{1,0:T(8,128)} parameter(0)",
  "small = f32[64,4]{1,0:T(8,128)} parameter(1)",
  "slight = f32[8,50257]{1,0:T(8,128)} parameter(2)",
  'y = f32[8,128] custom-call(large, small, slight), custom_call_target="f"',
], "--device", "v3", "--no-search");

onPage("padding sorts by the factor that it shows, and a trace of it gets no cure", padded, async (page) => {
  await page.click("th >> text=Padded");
  assert.deepEqual(await page.locator("td.of-padded:not(:empty)").allTextContents(), ["32×", "1.3×"]);
  await page.click("#buffers tbody >> text=slight");
  assert.equal(await page.textContent("#buffer h3"), "slight");
  assert.equal(await page.locator(".tiles").count(), 0);
});
