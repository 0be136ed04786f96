const STATUS_DIGITS = 3;

/** One run's output, up to the mark that ends it, in bounded memory. */
export class Capture {
  private readonly head: Buffer[] = [];
  private readonly tail: Buffer[] = [];
  private headBytes = 0;
  private tailBytes = 0;
  private totalBytes = 0;
  /** The last bytes, which may be the start of the mark. */
  private held: Buffer = Buffer.alloc(0);

  constructor(
    private readonly mark: string,
    private readonly keepBytes: number,
  ) {}

  /** Gives the exit status once the mark has come. */
  add(chunk: Buffer): number | undefined {
    const window = Buffer.concat([this.held, chunk]);
    const length = this.mark.length + STATUS_DIGITS;
    const found = window.indexOf(this.mark);
    const hasEnded = found >= 0 && found + length <= window.length;
    const end = hasEnded ? found : Math.max(0, window.length - length);
    this.keep(window.subarray(0, end));
    this.held = window.subarray(hasEnded ? window.length : end);
    if (!hasEnded) return undefined;
    return Number(window.toString("latin1", found + this.mark.length, found + length));
  }

  finish(): { output: Buffer; isCut: boolean } {
    this.keep(this.held);
    const lost = this.totalBytes - this.keepBytes;
    if (lost <= 0) return { output: Buffer.concat([...this.head, ...this.tail]), isCut: false };
    const note = Buffer.from(`\n[${lost.toLocaleString("en-US")} bytes left out]\n`);
    const tail = Buffer.concat(this.tail).subarray(this.headBytes - this.keepBytes);
    return { output: Buffer.concat([...this.head, note, tail]), isCut: true };
  }

  private keep(bytes: Buffer): void {
    this.totalBytes += bytes.length;
    const first = bytes.subarray(0, Math.floor(this.keepBytes / 2) - this.headBytes);
    if (first.length > 0) this.head.push(first);
    this.headBytes += first.length;
    if (first.length === bytes.length) return;
    this.tail.push(bytes.subarray(first.length));
    this.tailBytes += bytes.length - first.length;
    while (this.tailBytes - (this.tail[0]?.length ?? 0) >= this.keepBytes)
      this.tailBytes -= this.tail.shift()?.length ?? 0;
  }
}
