// The tails of the normal distribution and of Student's t.

/** 95% of a normal distribution lies within this many standard deviations of its mean. */
export const Z_95 = 1.959963984540054;

const BISECTIONS = 36;
const MAX_FRACTION_TERMS = 1000;

/** The point between `inside` and `outside` where `holds` stops being true. */
export function bisect(inside: number, outside: number, holds: (value: number) => boolean): number {
  for (let i = 0; i < BISECTIONS; i++) {
    const middle = (inside + outside) / 2;
    if (holds(middle)) inside = middle;
    else outside = middle;
  }
  return inside;
}

/** The two-sided p-value of z. Abramowitz and Stegun 7.1.26, good to 1.5e-7. */
export function normalTails(z: number): number {
  const x = Math.abs(z) / Math.SQRT2;
  const t = 1 / (1 + 0.3275911 * x);
  const terms = [1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592];
  return terms.reduce((total, term) => (total + term) * t, 0) * Math.exp(-x * x);
}

/** Stirling's series, which is good to 1e-10 from 10 up. */
function logGamma(x: number): number {
  if (x < 10) return logGamma(x + 1) - Math.log(x);
  const series = 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5);
  return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + series;
}

/** The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22). */
function incompleteBeta(x: number, a: number, b: number): number {
  if (x <= 0) return 0;
  if (x > (a + 1) / (a + b + 2)) return 1 - incompleteBeta(1 - x, b, a);
  let [fraction, upper, lower] = [1, 1, 0];
  for (let n = 1; n <= MAX_FRACTION_TERMS; n++) {
    const m = n >> 1;
    const term = (x * (n % 2 ? -(a + m) * (a + b + m) : m * (b - m))) / ((a + n - 1) * (a + n));
    lower = 1 / (1 + term * lower);
    upper = 1 + term / upper;
    fraction *= upper * lower;
    if (Math.abs(upper * lower - 1) < 1e-12) break;
  }
  const logBeta = logGamma(a) + logGamma(b) - logGamma(a + b);
  return Math.exp(a * Math.log(x) + b * Math.log1p(-x) - logBeta) / (a * fraction);
}

/** The two-sided p-value of t. The degrees of freedom need not be whole. */
export function studentTails(t: number, degrees: number): number {
  return incompleteBeta(degrees / (degrees + t * t), degrees / 2, 0.5);
}

/** The t whose two-sided p-value is 5%, for one degree of freedom or more. */
export function studentT95(degrees: number): number {
  return bisect(Z_95, 13, (t) => studentTails(t, degrees) > 0.05);
}

/** The chance that the true rate is below `rate`, if every rate was as likely beforehand. */
export function chanceBelow(
  rate: number,
  { wins, count }: { wins: number; count: number },
): number {
  // The Beta distribution's function is a binomial tail, summed in logarithms so that nothing underflows.
  const trials = count + 1;
  let logTerm = trials * Math.log1p(-rate);
  let head = 0;
  for (let k = 0; k <= wins; k++) {
    head += Math.exp(logTerm);
    logTerm += Math.log(((trials - k) * rate) / ((k + 1) * (1 - rate)));
  }
  return Math.max(0, 1 - head);
}
