// Telling workspaces apart. In the fleet, a workspace belongs to a host.

/** @param {Job} job */
export function workspaceOf(job) {
  const [host, id] = job.id.split("/");
  return id ? `${host}:${job.workspace}` : job.workspace;
}

/** Return a function that gives a workspace the shortest end of its path that no other has. @param {Overview} overview */
export function labelsFor(overview) {
  const all = new Set([...overview.jobs.map(workspaceOf), ...overview.services.map((each) => each.workspace)]);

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

/** Group jobs by workspace: the dashboard's own first, and in each, live jobs and then the latest. @param {Overview} overview */
export function byWorkspace(overview) {
  /** @param {Job} job */
  const isOwn = (job) => Number(job.workspace === overview.workspace);
  const sorted = overview.jobs.toSorted((a, b) => isOwn(b) - isOwn(a) || lastActive(b) - lastActive(a));
  return Map.groupBy(sorted, workspaceOf);
}
