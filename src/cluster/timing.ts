export interface Log {
  info(message: string): void;
  warn(message: string): void;
}

export interface ClusterOptions {
  readonly log: Log;
  /** How often a lead asks each follower something. Every other wait is a multiple of it. */
  readonly beatMs: number;
}

export const DEFAULT_BEAT_MS = 5000;

/** Beats of silence after which the other side is given up. */
export const SILENT_BEATS = 6;

/**
 * Calls `onSilence` once nothing has been `heard` for some beats. It counts its own ticks and reads
 * no clock, so a process that was itself held up does not blame the other side.
 */
export function watchSilence(beatMs: number, onSilence: () => void, onBeat?: () => void) {
  let silent = 0;
  const timer = setInterval(() => (++silent > SILENT_BEATS ? onSilence() : onBeat?.()), beatMs);
  return {
    heard() {
      silent = 0;
    },
    stop: () => clearInterval(timer),
  };
}
