// A corridor whose every text tries to be markup.
export const MARKUP = '</script><!--<img src=x onerror="window.ran=1"><b id=made>';

export default class {
  stepLimit = 4;
  tasks = [`a ${MARKUP}`, `b ${MARKUP}`, { id: `c ${MARKUP}`, attributes: { split: "test" } }];

  reset() {
    this.place = 0;
    return { observation: `Start ${MARKUP}` };
  }

  step(action) {
    if (action === "crash") throw new Error(`Broken ${MARKUP}`);
    if (action === "on") this.place++;
    const terminated = this.verify();
    return { observation: `At ${this.place} ${MARKUP}`, reward: Number(terminated), terminated };
  }

  validActions = () => ["on", "wait", "rest", "look"];
  verify = () => this.place === 3;
}
