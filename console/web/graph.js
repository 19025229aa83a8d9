import { byId, html, show, svg } from "./dom.js";
import { amount, bytes, duration, percent, sum } from "./format.js";

const BOX = { width: 180, height: 138 };
const GAP = { x: 38, y: 26 };
const PADDING = 14;
/** A wider pipeline scrolls. */
const LEAST_ZOOM = 0.75;

function gauge(label, share, tone) {
  return html("div", { class: `gauge ${tone}` }, label, html("b", {}, percent(share)),
    html("div", { class: "track" }, html("div", { style: { width: percent(share) } })));
}

const title = (name, kind) => html("div", { class: "title" }, name, kind && html("small", {}, ` ${kind}`));

/** Of a job that keeps up, no operator is marked, however busy it is. */
const BEHIND = ["catching-up", "behind", "stuck"];

function timeLine({ time, load }, dropped) {
  const late = [dropped > 0 && `${amount(dropped)} dropped late`, load.late_per_second > 0 && `${amount(load.late_per_second)}/s late`];
  const trails = time && (time.watermark == null ? "time has not begun" : `trails ${duration(time.trails_seconds)}`);
  return html("div", { class: late.some(Boolean) ? "late" : "faint", title: time?.held_by ? `Held back by ${time.held_by}` : "" },
    [trails, ...late].filter(Boolean).join(" · ") || "\u00a0");
}

function operatorStep(operator, index, bottleneck, drops) {
  const limits = bottleneck?.operator_index === index;
  const dropped = sum(drops.filter(({ state }) => state === operator.state).map(({ records }) => records));
  const [, kind, name, place] = /^(.*?)(?: "(.*)")?(?: \(([^()]*)\))?$/s.exec(operator.name);
  const { in_per_second: taken, out_per_second: given, capacity, back_pressure: held } = operator.load;
  return {
    inputs: operator.inputs,
    shuffles: operator.shuffles,
    name: operator.name,
    classes: limits ? "bottleneck" : "",
    content: [
      title(name ?? kind, name && kind),
      html("div", { class: "faint" }, place ?? "\u00a0"),
      html("div", { class: "rate" }, `${amount(taken)}/s in`, given > 0 && ` · ${amount(given)}/s out`),
      timeLine(operator, dropped),
      gauge("capacity", capacity, limits ? "bad" : capacity >= 0.8 ? "warn" : "good"),
      gauge("back-pressure", held, "held"),
    ],
  };
}

function sinkStep(sink, bottleneck) {
  const limits = bottleneck?.kind === "sink" && bottleneck.name === sink.name;
  return {
    inputs: sink.operator_index == null ? [] : [sink.operator_index],
    name: sink.name,
    classes: limits ? "outside bottleneck" : "outside",
    content: [
      title(sink.name, "delivery"),
      html("div", { class: "faint" }, sink.failing ? "failing, and tried again" : "on a thread of its own"),
      html("div", { class: "rate" }, `${bytes(sink.pending_bytes)} waiting`),
      gauge("capacity", sink.capacity, limits || sink.failing ? "bad" : "good"),
    ],
  };
}

/** Puts each step right of its inputs, in the first free row that is not above them all. */
function place(steps) {
  const taken = new Set();
  let rows = 0;
  for (const step of steps.values()) {
    const inputs = step.inputs.map((input) => steps.get(input));
    step.column = Math.max(-1, ...inputs.map((input) => input.column)) + 1;
    step.row = inputs.length > 0 ? Math.min(...inputs.map((input) => input.row)) : rows;
    while (taken.has(`${step.column},${step.row}`)) step.row += 1;
    taken.add(`${step.column},${step.row}`);
    rows = Math.max(rows, step.row + 1);
    step.x = PADDING + step.column * (BOX.width + GAP.x);
    step.y = PADDING + step.row * (BOX.height + GAP.y);
  }
}

/** An edge that skips a column runs in the gap under its first box's row. */
function edge(from, to) {
  const curve = (x, y0, y1) => `C${x + GAP.x / 2},${y0} ${x + GAP.x / 3},${y1} ${x + GAP.x - 6},${y1}`;
  const [x, start, end] = [from.x + BOX.width, from.y + BOX.height / 2, to.y + BOX.height / 2];
  const gap = from.y + BOX.height + GAP.y / 3;
  const route = to.column === from.column + 1
    ? curve(x, start, end)
    : `${curve(x, start, gap)} H${to.x - GAP.x} ${curve(to.x - GAP.x, gap, end)}`;
  return [
    svg("path", { class: to.shuffles ? "edge shuffle" : "edge", d: `M${x},${start} ${route}` }),
    svg("path", { class: "arrow", d: `M${to.x - 1},${end} l-7,-4 v8 z` }),
  ];
}

let pointedAt = null;

export function showGraph({ operators, sinks, bottleneck: busiest, late_drops: drops = [] }, findings) {
  const bottleneck = findings.some(({ kind }) => BEHIND.includes(kind)) ? busiest : null;
  const steps = new Map();
  operators.forEach((operator, index) => {
    if (operator.function == null) steps.set(index, operatorStep(operator, index, bottleneck, drops));
  });
  for (const sink of sinks) {
    if (sink.operator_index != null || bottleneck?.name === sink.name) {
      steps.set(sink.name, sinkStep(sink, bottleneck));
    }
  }
  place(steps);

  const all = [...steps.values()];
  const width = Math.max(0, ...all.map((step) => step.x)) + BOX.width + PADDING;
  const height = Math.max(0, ...all.map((step) => step.y)) + BOX.height + PADDING;
  const frame = byId("graph");
  const zoom = Math.max(LEAST_ZOOM, Math.min(1, (frame.clientWidth - 1) / width));
  const box = (step) => html("div", {
    class: `step ${step.classes}`,
    title: step.name,
    style: { left: `${step.x}px`, top: `${step.y}px`, width: `${BOX.width}px`, height: `${BOX.height}px` },
  }, step.content);
  show("graph", html("div", { class: "canvas", style: { width: `${width}px`, height: `${height}px`, zoom } },
    svg("svg", { width, height }, all.flatMap((to) => to.inputs.flatMap((from) => edge(steps.get(from), to)))),
    all.map(box)));

  const culprit = all.find((step) => step.classes.includes("bottleneck"));
  if (culprit && culprit.name !== pointedAt) {
    pointedAt = culprit.name;
    frame.scrollLeft = (culprit.x + BOX.width / 2) * zoom - frame.clientWidth / 2;
  }
}
