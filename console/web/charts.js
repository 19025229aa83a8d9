import { byId, html, show, svg } from "./dom.js";
import { amount, clock, duration, sum } from "./format.js";

const HEIGHT = 104;
const MARGIN = { left: 46, right: 4, top: 7, bottom: 18 };
const LEAST_SPAN = 30000;
const SMOOTHED_MOMENTS = 5;

/** A round number no less than `value`, whose half is round too. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value) * power;
}

function chart(width, points, now, least, format, tone) {
  const from = Math.min(now - LEAST_SPAN, points[0]?.at ?? now);
  const top = ceiling(Math.max(least, ...points.map((point) => point.value)));
  const x = (at) => MARGIN.left + ((at - from) / (now - from)) * (width - MARGIN.left - MARGIN.right);
  const y = (value) => MARGIN.top + (1 - value / top) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const line = points.map((point) => `${x(point.at)},${y(point.value)}`).join(" ");
  const last = points.at(-1);
  return svg("svg", { class: `chart ${tone}`, role: "img", "aria-label": "The last few minutes" },
    [0, top / 2, top].flatMap((value) => [
      svg("line", { x1: x(from), x2: x(now), y1: y(value), y2: y(value) }),
      svg("text", { x: x(from) - 6, y: y(value) + 3, "text-anchor": "end" }, format(value)),
    ]),
    svg("text", { x: x(from), y: HEIGHT - 3 }, clock(from)),
    svg("text", { x: x(now), y: HEIGHT - 3, "text-anchor": "end" }, clock(now)),
    last && [
      svg("polygon", { class: "area", points: `${x(points[0].at)},${y(0)} ${line} ${x(last.at)},${y(0)}` }),
      svg("polyline", { class: "curve", points: line }),
      svg("circle", { cx: x(last.at), cy: y(last.value), r: 3 }),
    ]);
}

/** Records are read a batch at a time, so single seconds would draw a saw. */
function smoothed(history) {
  return history.map((moment, at) => {
    const recent = history.slice(Math.max(0, at - SMOOTHED_MOMENTS + 1), at + 1);
    const total = sum(recent.map((one) => one.records_per_second));
    return { ...moment, records_per_second: total / recent.length };
  });
}

export function showCharts(status) {
  const { batches } = status.recent;
  const history = smoothed(status.recent.history);
  const now = history.at(-1)?.at ?? status.at;
  const draw = (id, field, figure, unit, least, format, tone) => {
    const points = history
      .filter((moment) => moment[field] != null)
      .map((moment) => ({ at: moment.at, value: moment[field] }));
    show(id,
      html("div", { class: "figure" }, format(figure), html("small", {}, unit)),
      chart(byId(id).clientWidth, points, now, least, format, tone));
  };
  draw("throughput", "records_per_second", status.records_per_second, "records a second", 2, amount, "");
  draw("lag", "lag", status.lag, "records not yet read", 2, amount, "warn");
  draw("latency", "commit_seconds", batches.at(-1)?.commit_seconds, "from cut to queryable", 0.002,
    duration, "good");
}
