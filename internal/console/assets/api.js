// @ts-check
// The coordinator's API as JSON. 64-bit numbers arrive as strings, and empty fields are left out.

/** @typedef {{workspace: string, role: string, query: URLSearchParams, every: (ms: number, refresh: () => Promise<void>) => void}} Visit */

export class Refusal extends Error {
  /** @param {string} code Connect's code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {string} method such as "AuditService/Log" @param {object} request @returns {Promise<any>} */
export async function call(method, request = {}) {
  const response = await fetch(`anchorage.v1.${method}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(55_000),
  }).catch(() => {
    throw new Refusal("unavailable", "The coordinator does not answer. Trying again.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Refusal(answer.code, answer.message ?? response.statusText);
  return answer;
}

/** @param {string} role */
export const mayApprove = (role) => role === "approver" || role === "admin";
