import { notAllowed } from "../../core/errors.js";

/** Each role includes the permissions of those before it. */
export const ROLES = ["viewer", "trainer", "evaluator", "follower"] as const;

export type Role = (typeof ROLES)[number];

/** What a bare token grants, and what everyone has on a server with no token. */
export const EVERY_ROLE: Role = "follower";

/** The least role that a call or a route needs, if it needs a token at all. */
export type Rule = Role | "anyone";

export function isRole(text: unknown): text is Role {
  return ROLES.some((role) => role === text);
}

export function includes(role: Role, needed: Role): boolean {
  return ROLES.indexOf(role) >= ROLES.indexOf(needed);
}

export function seesHeldOut(role: Role): boolean {
  return includes(role, "evaluator");
}

export function requireRole(role: Role, needed: Role, what: string): void {
  if (includes(role, needed)) return;
  const problem = `${what} needs the role ${needed}, and this token has the role ${role}.`;
  throw notAllowed(problem);
}

const RULES: Record<string, Record<string, Rule>> = {
  "grpc.health.v1.Health": { Check: "anyone", List: "anyone", Watch: "anyone" },
  "grpc.reflection.v1.ServerReflection": { ServerReflectionInfo: "viewer" },
  "grpc.reflection.v1alpha.ServerReflection": { ServerReflectionInfo: "viewer" },
  "rigline.v1.EnvironmentService": {
    ListEnvironments: "viewer",
    DescribeEnvironment: "viewer",
    ListTasks: "viewer",
    GetWrappers: "viewer",
    CheckWrappers: "trainer",
    Lanes: "trainer",
  },
  "rigline.v1.CurriculumService": {
    // Only by its name alone. The service asks for more when a request could change something.
    OpenCurriculum: "viewer",
    ListCurricula: "viewer",
    GetEpoch: "viewer",
    SetLessons: "trainer",
    Rollback: "trainer",
    EndEpoch: "trainer",
    ListDemonstrations: "trainer",
    ExportCurriculum: "trainer",
    ImportCurriculum: "trainer",
    Draw: "trainer",
    Grade: "trainer",
    Observe: "trainer",
  },
  "rigline.v1.PolicyService": {
    ListPolicies: "viewer",
    UploadPolicy: "trainer",
    Act: "trainer",
    Evaluate: "trainer",
  },
  "rigline.v1.ExperimentService": { ServeUpdates: "trainer", RunExperiment: "evaluator" },
  "rigline.v1.EventService": { Watch: "viewer" },
  "rigline.v1.TraceService": { GetTrace: "viewer", Replay: "trainer" },
  "rigline.v1.ClusterService": {
    ListFollowers: "viewer",
    Follow: "follower",
    PinGroups: "follower",
    GetSnapshot: "follower",
  },
};

/** Refuses a call that has no rule, whoever makes it. */
export function ruleFor(path: string): Rule {
  const [, service = "", method = ""] = path.split("/");
  const rule = RULES[service]?.[method];
  if (rule) return rule;
  throw notAllowed(`${path} has no access rule, so nobody may call it.`);
}
