// The banners, which say whether the job keeps up and whether its output is right.
import { html, show } from "./dom.js";

/** The worst comes first. A job of Tine 0.1 has none of its own. */
export function findingsOf({ findings }, state) {
  const own = findings?.length ? findings : [{ tone: "warn", headline: "This job's Tine is too old to judge itself." }];
  if (state === "running") return own;
  const others = own.filter((finding) => !finding.of_pace);
  const worse = others.filter((finding) => finding.tone === "bad");
  return [...worse, { tone: "warn", headline: `The job is ${state}.` }, ...others.slice(worse.length)];
}

export function showFindings(findings) {
  // Good news beside bad would read as "all is well".
  const news = findings.filter((finding) => finding.tone !== "good");
  show("findings", ...(news.length > 0 ? news : findings).map(({ tone, headline, detail = "" }) =>
    html("p", { class: `banner ${tone}` }, html("strong", {}, headline), html("span", {}, ` ${detail}`))));
}
