import type { EpisodePlan, SampleFilter } from "../lanes/episode.js";

interface Rule {
  /** In one epoch. */
  readonly most: number;
  readonly mostAlike: number;
  kindOf(plan: EpisodePlan): string;
}

const bySet = ({ set }: EpisodePlan) => set.hash;
const byTask = ({ task, seed }: EpisodePlan) => String(task ?? seed);

const RULES = {
  training: { most: 12, mostAlike: 2, kindOf: bySet },
  observe: { most: 8, mostAlike: 1, kindOf: byTask },
  validate: { most: 16, mostAlike: 1, kindOf: bySet },
  held_out: { most: 2, mostAlike: 1, kindOf: byTask },
} satisfies Record<string, Rule>;

export type SampleSource = keyof typeof RULES;

/** A source earns one sample in this time, so that short epochs do not cost more than long ones. */
const MS_PER_SAMPLE = 2000;

/** Chooses which of a curriculum's episodes to keep whole. */
export class SampleChoice {
  private readonly allowances = new Map<SampleSource, { samples: number; at: number }>();

  /** For one epoch or one round: the first episodes of each kind. */
  firstOf(source: SampleSource): SampleFilter {
    const { most, mostAlike, kindOf } = RULES[source];
    const counts = new Map<string, number>();
    let taken = 0;
    return (plan) => {
      if (taken >= most) return false;
      const alike = counts.get(kindOf(plan)) ?? 0;
      if (alike >= mostAlike || !this.spend(source)) return false;
      counts.set(kindOf(plan), alike + 1);
      taken++;
      return true;
    };
  }

  private spend(source: SampleSource): boolean {
    const [now, { most }] = [performance.now(), RULES[source]];
    const { samples, at } = this.allowances.get(source) ?? { samples: most, at: now };
    const allowance = Math.min(most, samples + (now - at) / MS_PER_SAMPLE);
    if (allowance >= 1) this.allowances.set(source, { samples: allowance - 1, at: now });
    return allowance >= 1;
  }
}
