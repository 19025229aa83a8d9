export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const setToken = (token) => sessionStorage.setItem("tine-token", token);
export const hasToken = () => sessionStorage.getItem("tine-token") !== null;

/** A reviver that keeps the digits of numbers, which a double may not hold. */
export const keepDigits = (key, value, context) =>
  typeof value === "number" && context ? JSON.rawJSON(context.source) : value;

/** `path` is the parts after api/jobs. A `body` makes it a POST. */
export async function ask(path, { parameters = {}, body, reviver, patience = 30000 } = {}) {
  const url = ["api", "jobs", ...path].map(encodeURIComponent).join("/");
  const response = await fetch(`${url}?${new URLSearchParams(parameters)}`, {
    method: body === undefined ? "GET" : "POST",
    headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("tine-token")}` } : {},
    body,
    signal: AbortSignal.timeout(patience),
  });
  if (!response.ok) {
    // A proxy answers for a console that is away, and not in JSON.
    const { error } = await response.json().catch(() => ({}));
    throw new Refusal(response.status, error ?? `The console does not answer: HTTP status ${response.status}.`);
  }
  return JSON.parse(await response.text(), reviver);
}
