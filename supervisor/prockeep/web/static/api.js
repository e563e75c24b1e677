// Calls to the server, and the notice that shows when one fails.

const token = new URLSearchParams(location.search).get("token");
const notice = document.getElementById("notice");

export const isFile = document.documentElement.dataset.source === "file";

export async function call(path, parameters = {}, options = {}) {
  const response = await fetch(`/api/${path}?${new URLSearchParams(parameters)}`, {
    headers: { Authorization: `Bearer ${token}` },
    ...options,
  }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The dashboard's server is gone. Run prockeep web again.");
  });
  const answer = await response.json();
  if (answer.error?.code) throw new Error(`${answer.error.message}; ${answer.error.hint}`, { cause: answer.error.code });
  return answer;
}

export function notify(text) {
  notice.textContent = text ?? "";
  notice.hidden = !text;
}

// Runs `work` now and then again and again, until `signal` aborts. A hidden tab rests.
export async function repeat(work, milliseconds, signal) {
  let hasFailed = false;
  for (let isFirst = true; !signal?.aborted; isFirst = false) {
    try {
      if (isFirst || !document.hidden) await work();
      if (hasFailed) notify(null);
      hasFailed = false;
    } catch (error) {
      if (!signal?.aborted) notify(error.message);
      hasFailed = true;
    }
    if (isFile && !hasFailed) return;
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}
