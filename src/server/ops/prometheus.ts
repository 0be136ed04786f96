// Prometheus's text format, version 0.0.4.

export const PROMETHEUS_TYPE = "text/plain; version=0.0.4; charset=utf-8";

/** A counter or a gauge, with a value for each combination of its labels. */
export class Series {
  private readonly values = new Map<string, number>();

  constructor(
    private readonly type: "counter" | "gauge",
    private readonly name: string,
    private readonly help: string,
    private readonly labels: readonly string[] = [],
  ) {
    if (labels.length === 0) this.set([], 0);
  }

  add(labels: readonly string[], amount = 1): void {
    const key = this.keyOf(labels);
    this.values.set(key, (this.values.get(key) ?? 0) + amount);
  }

  set(labels: readonly string[], value: number): this {
    this.values.set(this.keyOf(labels), value);
    return this;
  }

  lines(): string[] {
    const samples = [...this.values].map(([key, value]) => `${this.name}${key} ${value}`);
    return [...heading(this.type, this.name, this.help), ...samples];
  }

  private keyOf(values: readonly string[]): string {
    if (values.length === 0) return "";
    const escaped = values.map((text) => text.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n"));
    return `{${escaped.map((text, index) => `${this.labels[index]}="${text}"`).join(",")}}`;
  }
}

export class Histogram {
  private readonly counts: Float64Array;
  private sum = 0;

  constructor(
    private readonly name: string,
    private readonly help: string,
    private readonly bounds: readonly number[],
  ) {
    this.counts = new Float64Array(bounds.length + 1);
  }

  observe(value: number): void {
    let bucket = 0;
    while (value > (this.bounds[bucket] ?? Infinity)) bucket++;
    this.counts[bucket] = (this.counts[bucket] as number) + 1;
    this.sum += value;
  }

  lines(): string[] {
    const { name } = this;
    let total = 0;
    const buckets = Array.from(this.counts, (count, index) => {
      total += count;
      return `${name}_bucket{le="${this.bounds[index] ?? "+Inf"}"} ${total}`;
    });
    const totals = [`${name}_sum ${this.sum}`, `${name}_count ${total}`];
    return [...heading("histogram", name, this.help), ...buckets, ...totals];
  }
}

function heading(type: string, name: string, help: string): string[] {
  return [`# HELP ${name} ${help}`, `# TYPE ${name} ${type}`];
}
