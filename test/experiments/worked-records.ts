// Records small enough to work out on paper. Each letter is one task: W won, L lost, F faulted.
const COSTS = {
  train: { input_tokens: 100, cache_tokens: 80, output_tokens: 10, cost_usd: 0.25, tool_calls: 2 },
  other: { total_tokens: 50, input_tokens: 40, output_tokens: 10, cost_usd: 0.125, wall_time: 1 },
};

export function played(view_name: string, results: string, fields: Record<string, unknown> = {}) {
  return [...results].map((letter, index) => ({
    format: 1 as const,
    run_id: "worked",
    view_name,
    mode: view_name === "train" ? "train" : "final",
    task_id: `${view_name}-${index}`,
    attributes: { domain: index < 2 ? "code" : "maths" },
    score: Number(letter === "W"),
    success: letter === "W",
    fault: letter === "F" ? "outage" : null,
    error: letter === "F" ? "outage" : null,
    steps: letter === "W" ? 10 : 20,
    cost: view_name === "train" ? COSTS.train : COSTS.other,
    ...fields,
  }));
}

const at = (batch: number, mode: string) => ({
  mode,
  evaluation_point_id: `E_${batch}`,
  snapshot: `hash-${batch}`,
  num_train_tasks_seen: batch * 2,
});
const as = (role: string, batch: number) => ({
  evaluation_point_id: "E_T",
  baseline_role: role,
  snapshot: `hash-${batch}`,
});
const update = (status: string) => ({
  run_id: "worked",
  view_name: "agent_update",
  mode: "update",
  score: null,
  cost: { total_tokens: 280, cost_usd: 0.5, env_steps: 15 },
  update_summary: { status },
});

export const WORKED = [
  ...played("update_validation", "WLLLL", at(0, "validation")),
  ...played("replay", "WWLL", at(0, "replay")),
  ...played("train", "WL", { train_batch_index: 2, num_train_tasks_seen: 4 }),
  update("updated"),
  ...played("update_validation", "WWWWL", at(2, "validation")),
  ...played("replay", "LLLL", at(2, "replay")),
  ...played("train", "WF", { train_batch_index: 10, num_train_tasks_seen: 20 }),
  update("rolled_back"),
  ...played("update_validation", "WWLLF", at(10, "validation")),
  ...played("replay", "WLWW", at(10, "replay")),
  ...played("id_test", "WWWWWWWWWWLF", { ...as("A_T", 10), steps: 6 }),
  ...played("id_test", "WLLLLLLLLLWW", { ...as("A_0", 0), cached: true }),
  ...played("id_test", "WWWWWWWWWWWW", as("A_best", 2)),
  ...played("ood_test", "WLLL", as("A_T", 10)),
  ...played("ood_test", "WWWL", as("A_0", 0)),
];
