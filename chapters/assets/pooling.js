const sdSlider = slider("SD between counties", data.steps.map((step) => step.label), data.start);
const complete = data.steps[0].intercepts[0], unpooled = data.steps.at(-1).intercepts;
const bottom = Math.min(...unpooled) - 0.1, top = Math.max(...unpooled) + 0.1;
const sizeRange = [Math.min(...data.sizes) / 1.15, Math.max(...data.sizes) * 1.15];
const x = logScale(...sizeRange, 12, 94);
const y = (value) => 260 - (230 * (value - bottom)) / (top - bottom);

const legend = add(root, "div", { class: "key" });
charts.before(legend);
for (const [symbol, name, meaning] of [
  ["●", "partial", "At this SD"], ["○", "none", "No pooling"], ["– –", "complete", "Complete pooling"],
]) {
  const entry = add(legend, "span");
  add(entry, "b", { style: "color:" + colour(name), "aria-hidden": true }, symbol + " ");
  entry.append(meaning);
}

keepDrawn(() => {
  const step = data.steps[sdSlider.value];
  const svg = chart(304, "Each county's intercept against its sample size, joined to its unpooled value");
  add(svg, "text", { x: 0, y: 14 }, data.label);
  for (let tick = Math.ceil(2 * bottom) / 2; tick < top; tick += 0.5) {
    line(svg, "12%", y(tick), "94%", y(tick), "faint");
    const label = tick.toFixed(1).replace("-", "−");
    add(svg, "text", { x: 0, y: y(tick) + 4 }, label);
  }
  line(svg, "12%", y(complete), "94%", y(complete), "complete", {
    "stroke-width": 2, "stroke-dasharray": "6 4",
  });
  data.sizes.forEach((size, j) => {
    line(svg, x(size), y(unpooled[j]), x(size), y(step.intercepts[j]), "none", { opacity: 0.25 });
    add(svg, "circle", { cx: x(size), cy: y(unpooled[j]), r: 2.5, fill: "none", stroke: colour("none") });
  });
  data.sizes.forEach((size, j) => {
    add(svg, "circle", { class: "pooled", cx: x(size), cy: y(step.intercepts[j]), r: 3, fill: colour("partial") });
  });
  logAxis(svg, x, ...sizeRange, 262, "Homes measured in the county");
  verdict.textContent = step.text;
});
