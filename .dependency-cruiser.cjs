// Imports point one way. A folder may import only from the rows above its own.
const LAYERS = [
  ["util"],
  ["core"],
  ["stats"],
  ["wire"],
  ["llm"],
  ["wrappers", "store"],
  ["policies"],
  ["lanes"],
  ["envs"],
  ["evaluation"],
  ["curriculum"],
  ["rigger", "cluster"],
  ["experiments"],
  ["rig-run"],
  ["reporting"],
  ["dashboard"],
  ["server"],
  ["conformance"],
  ["cli"],
];

const upward = LAYERS.flatMap((row, level) =>
  row.map((folder) => ({
    name: `${folder}-imports-downward`,
    severity: "error",
    from: { path: `^src/${folder}/` },
    to: {
      path: "^src/",
      pathNot: `^src/(${[folder, ...LAYERS.slice(0, level).flat()].join("|")})/`,
    },
  })),
);

module.exports = {
  forbidden: [
    ...upward,
    {
      name: "every-folder-has-a-layer",
      severity: "error",
      from: { path: "^src/[^/]+/", pathNot: `^src/(${LAYERS.flat().join("|")})/` },
      to: {},
    },
    {
      name: "no-cycles",
      severity: "error",
      from: { pathNot: "^src/wire/generated/" },
      to: { circular: true },
    },
    {
      name: "the-client-loads-no-server",
      severity: "error",
      from: { path: "^clients/typescript/[^/]+\\.ts$" },
      to: { path: "^(src|dist)/", pathNot: "^dist/(util|core|wire)/" },
    },
    {
      name: "core-does-no-io",
      severity: "error",
      from: { path: "^src/(util|core)/" },
      to: { dependencyTypes: ["core"], pathNot: "^(node:)?(crypto|module)$" },
    },
  ],
  options: { doNotFollow: { path: "node_modules|^dist/" }, tsPreCompilationDeps: true },
};
