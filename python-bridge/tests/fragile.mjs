// An agent environment that does as it is told, with tools whose names Python finds awkward.
const object = (properties, required = []) => ({ type: "object", properties, required });

export default class {
  stepLimit = 5;
  tools = [
    {
      name: "pay",
      description: "Ends the episode. Returns: a reward.",
      parameters: object({ amount: { type: "number", minimum: 0 } }, ["amount"]),
    },
    { name: "crash", description: "", parameters: object({}) },
    {
      name: "reset",
      description: "Echoes its arguments.",
      parameters: object({ from: { type: "string" }, "file-name": {}, self: { type: "boolean" } }),
    },
  ];

  reset({ task }) {
    if (task === "broken") throw new Error("no such room");
    this.paid = 0;
    return { observation: "Begin." };
  }

  tasks = [{ id: "sound" }, { id: "broken", attributes: { split: "test" } }];

  step(action) {
    if (action.name === "crash") throw new Error("the disk is gone");
    if (action.name !== "pay") return { observation: JSON.stringify(action) };
    this.paid = action.arguments.amount;
    return { observation: "Paid.", reward: this.paid, terminated: true };
  }

  verify() {
    return this.paid >= 1;
  }
}
