import { notFound } from "../../core/errors.js";
import type { Context } from "../context.js";
import type { Metrics } from "../ops/metrics.js";
import type { HttpSite } from "./server.js";

export const METRICS_ROUTES = { "GET metrics": "viewer" } as const;

export function metricsSite(
  { quotas, catalog, health }: Context,
  metrics: Metrics,
): HttpSite<keyof typeof METRICS_ROUTES> {
  return {
    routes: METRICS_ROUTES,
    routeOf({ method, path }) {
      if (method === "GET" && path === "/metrics") return "GET metrics";
      throw notFound("Only GET /metrics and /health are served here.");
    },
    answer: async () => ({
      status: 200,
      headers: { "content-type": metrics.counts.registry.contentType, "cache-control": "no-store" },
      body: await metrics.text(quotas, catalog, health),
    }),
  };
}
