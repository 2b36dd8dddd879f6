// Reads out a chart's values at the pointer, or step by step with the arrow keys.
"use strict";

const cursor = document.createElement("div");
const readout = document.createElement("div");
cursor.className = "cursor";
readout.className = "readout";
readout.setAttribute("role", "status");
document.body.append(cursor, readout);

let shown = { plot: null, step: 0 };

function line(label, value) {
  const row = document.createElement("div");
  row.append(document.createElement("bdi"), document.createElement("b"));
  row.firstChild.textContent = label;
  row.lastChild.textContent = value;
  return row;
}

// `choose` takes the number of steps, and returns the one to show.
function readOut(plot, choose) {
  const [labels, columns] = JSON.parse(plot.dataset.readout);
  const step = Math.max(0, Math.min(labels.length - 1, choose(labels.length)));
  const box = plot.getBoundingClientRect();
  const x = box.left + (box.width * (step + 0.5)) / labels.length;
  shown = { plot, step };
  readout.replaceChildren(line(labels[step], ""), ...columns.map(([name, values]) => line(name, values[step])));
  const left = x + 12 + readout.offsetWidth < box.right ? x + 12 : Math.max(4, x - 12 - readout.offsetWidth);
  Object.assign(readout.style, { left: `${left + scrollX}px`, top: `${box.top + scrollY}px` });
  Object.assign(cursor.style, { left: `${x + scrollX}px`, top: readout.style.top, height: `${box.height}px` });
}

function hideReadout() {
  shown = { plot: null, step: 0 };
  readout.replaceChildren();
  cursor.style.height = 0;
}

function followPointer(event) {
  const plot = event.target.closest(".plot");
  if (!plot) return hideReadout();
  const box = plot.getBoundingClientRect();
  readOut(plot, (count) => Math.floor((count * (event.clientX - box.left)) / box.width));
}

document.addEventListener("pointermove", followPointer);
document.addEventListener("pointerdown", followPointer);
document.addEventListener("focusout", (event) => event.target === shown.plot && hideReadout());
document.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1, PageUp: -24, PageDown: 24, Home: -Infinity, End: Infinity }[event.key];
  if (event.key === "Escape") hideReadout();
  if (!move || !event.target.matches(".plot")) return;
  event.preventDefault();
  readOut(event.target, (count) => (shown.plot === event.target ? shown.step : count - 1) + move);
});
