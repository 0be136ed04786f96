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

export interface FirstSamples {
  readonly samples: SampleFilter;
  /** What `samples` would answer, without taking the sample. */
  readonly wants: SampleFilter;
}

/** Chooses which of a curriculum's episodes to keep whole. */
export class SampleChoice {
  private readonly allowances = new Map<SampleSource, { samples: number; at: number }>();

  /** For one epoch or one round: the first episodes of each kind. */
  firstOf(source: SampleSource): FirstSamples {
    const { most, mostAlike, kindOf } = RULES[source];
    const counts = new Map<string, number>();
    const alike = (plan: EpisodePlan) => counts.get(kindOf(plan)) ?? 0;
    let taken = 0;
    const wants: SampleFilter = (plan) =>
      taken < most && alike(plan) < mostAlike && this.allowance(source) >= 1;
    const samples: SampleFilter = (plan) => {
      if (!wants(plan)) return false;
      this.allowances.set(source, { samples: this.allowance(source) - 1, at: performance.now() });
      counts.set(kindOf(plan), alike(plan) + 1);
      taken++;
      return true;
    };
    return { samples, wants };
  }

  private allowance(source: SampleSource): number {
    const [{ most }, last] = [RULES[source], this.allowances.get(source)];
    return last
      ? Math.min(most, last.samples + (performance.now() - last.at) / MS_PER_SAMPLE)
      : most;
  }
}
