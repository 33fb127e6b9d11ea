// Shared by the interactive figures. `root` is the figure's element and `data` its values.
// Widths are percentages and heights are pixels, so that text keeps its size on a phone.

function add(parent, tag, attributes = {}, text = "") {
  const isSvg = tag === "svg" || parent instanceof SVGElement;
  const element = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

const controls = add(root, "div", { class: "controls" });
const charts = add(root, "div", { class: "charts" });
const verdict = add(root, "div", { class: "verdict", role: "status" });
const colour = (name) => "var(--" + name + ")";

// The browser must not refill a control after Back, since it would not tell us. See `restore`.
function labelled(label, tag, attributes) {
  const id = root.dataset.figure + "-control-" + controls.children.length;
  const box = add(controls, "div");
  add(box, "label", { for: id }, label);
  return add(box, tag, { id, autocomplete: "off", ...attributes });
}

function setOptions(menu, names, chosen = 0) {
  menu.replaceChildren(...names.map((name) => new Option(name)));
  menu.selectedIndex = chosen;
  return menu;
}

function menu(label, names, chosen) {
  return setOptions(labelled(label, "select"), names, chosen);
}

// The slider's value is a position in `names`, so it shows and speaks the name instead.
function slider(label, names, value) {
  const input = labelled(label, "input", { type: "range", max: names.length - 1, value });
  const shown = add(input.labels[0], "b", { "aria-hidden": true });
  function name() {
    shown.textContent = names[input.value];
    input.setAttribute("aria-valuetext", names[input.value]);
  }
  input.addEventListener("input", name);
  name();
  return input;
}

function chart(height, description) {
  return add(add(charts, "div"), "svg", {
    class: "chart", height, role: "img", "aria-label": description,
  });
}

function logScale(low, high, left = 7, right = 93) {
  return (value) => {
    const share = Math.log(value / low) / Math.log(high / low);
    return left + (right - left) * Math.min(1, Math.max(0, share)) + "%";
  };
}

function line(svg, x1, y1, x2, y2, name, extra = {}) {
  return add(svg, "line", { x1, y1, x2, y2, stroke: colour(name), ...extra });
}

function logAxis(svg, x, low, high, y, label) {
  line(svg, x(low), y, x(high), y, "muted");
  for (let power = Math.ceil(Math.log10(low) - 1e-9); 10 ** power <= high * 1.001; power++) {
    const tick = Number("1e" + power);
    line(svg, x(tick), y, x(tick), y + 4, "muted");
    add(svg, "text", { x: x(tick), y: y + 18, "text-anchor": "middle" }, tick);
  }
  add(svg, "text", { x: "50%", y: y + 36, "text-anchor": "middle" }, label);
}

// The settings are kept with the page's entry in the history, so that Back returns to them.
const inputs = () => [...controls.querySelectorAll("input, select")];

function remember() {
  const settings = inputs().map((input) => input.value);
  history.replaceState({ ...history.state, [root.dataset.figure]: settings }, "");
}

function restore() {
  const settings = history.state?.[root.dataset.figure] ?? [];
  settings.forEach((value, k) => {
    const input = inputs()[k], usual = input.value;
    input.value = value;
    if (input.value !== value) input.value = usual; // the page has been rebuilt without it
    input.dispatchEvent(new Event("input"));
  });
}

function keepDrawn(draw) {
  function redraw() {
    charts.replaceChildren();
    draw();
  }
  restore();
  redraw();
  root.addEventListener("input", redraw);
  root.addEventListener("change", remember);
  addEventListener("hashchange", remember);
  // A search of the site wraps its word in <mark>, which SVG does not show.
  new MutationObserver(() => charts.querySelector("mark") && redraw())
    .observe(charts, { childList: true, subtree: true });
}
