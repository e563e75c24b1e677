// Telling workspaces apart. In the fleet, a workspace belongs to a host.

/** @param {Job} job */
export function workspaceOf(job) {
  return job.host ? `${job.host}:${job.workspace}` : job.workspace;
}

/** Return a function that gives a workspace the shortest end of its path that no other has. @param {Overview | undefined} overview */
export function labelsFor(overview) {
  const { jobs = [], services = [] } = overview ?? {};
  const all = new Set([...jobs.map(workspaceOf), ...services.map((each) => each.workspace)]);

  /** @param {string} workspace @param {number} count */
  function ending(workspace, count) {
    const [host, ...folders] = workspace.split("/");
    return `${host && `${host} `}${folders.slice(-count).join("/") || "/"}`;
  }

  /** @param {string} workspace */
  function label(workspace) {
    const others = [...all].filter((other) => other !== workspace);
    for (let count = 1; count < workspace.split("/").length; count += 1) {
      if (others.every((other) => ending(other, count) !== ending(workspace, count))) return ending(workspace, count);
    }
    return workspace;
  }

  const labels = new Map([...all].map((workspace) => [workspace, label(workspace)]));
  return (/** @type {string} */ workspace) => labels.get(workspace) ?? label(workspace);
}

/** When a job was last doing something. @param {Job} job */
export const lastActive = (job) => (job.active || !job.ended_at ? Number.MAX_SAFE_INTEGER : Date.parse(job.ended_at));

/** Order workspaces by their paths, with the dashboard's own first. Nothing that a job does changes that. @param {Overview} overview */
export function inFixedOrder({ workspace: own }) {
  return (/** @type {string} */ a, /** @type {string} */ b) =>
    Number(b === own) - Number(a === own) || a.localeCompare(b);
}

/** Group jobs by workspace, and in each, live jobs and then the latest. @param {Overview} overview */
export function byWorkspace(overview) {
  const compare = inFixedOrder(overview);
  const sorted = overview.jobs.toSorted(
    (a, b) => compare(workspaceOf(a), workspaceOf(b)) || lastActive(b) - lastActive(a),
  );
  return Map.groupBy(sorted, workspaceOf);
}
