const rangeSlider = slider("Range of odds", data.ranges, data.start[0]);
const coverageSlider = slider("Chance of being in it", data.coverages, data.start[1]);

// `heights` run from 0 to 100, at points evenly spaced along the logarithmic axis.
function drawDensity([label, low, high], heights, [from, to], note) {
  const svg = chart(185, "Prior density. " + label + ". " + note), x = logScale(low, high);
  const width = parseFloat(x(to)) - parseFloat(x(from)) + "%";
  add(svg, "text", { x: "50%", y: 14, "text-anchor": "middle" }, note);
  add(svg, "rect", { x: x(from), y: 24, width, height: 118, fill: colour("faint") });
  const stretched = add(svg, "svg", {
    x: x(low), y: 30, width: "86%", height: 112, overflow: "visible", "aria-hidden": true,
    viewBox: [0, 0, heights.length - 1, 100].join(" "), preserveAspectRatio: "none",
  });
  add(stretched, "polyline", {
    points: heights.map((height, k) => k + "," + (100 - height)).join(" "),
    fill: "none", stroke: colour("partial"), "stroke-width": 2.5, "stroke-linejoin": "round",
    "vector-effect": "non-scaling-stroke",
  });
  logAxis(svg, x, low, high, 142, label);
}

keepDrawn(() => {
  const view = data.views[rangeSlider.value][coverageSlider.value];
  const chances = [data.coverages[coverageSlider.value], "95%"];
  data.axes.forEach((axis, k) => {
    drawDensity(axis, view.curves[k], view.bands[k], "Shaded: " + chances[k] + " of the prior");
  });
  verdict.textContent = view.text;
});
