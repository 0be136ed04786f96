const HEADER = 4;

export function frameOf(message: Uint8Array): Buffer {
  const frame = Buffer.allocUnsafe(HEADER + message.length);
  frame.writeUInt32LE(message.length);
  frame.set(message, HEADER);
  return frame;
}

/** Cuts a byte stream into length-prefixed frames, joining chunks only once a frame is whole. */
export class FrameReader {
  private chunks: Buffer[] = [];
  private held = 0;
  private needed = HEADER;

  constructor(private readonly onFrame: (frame: Buffer) => void) {}

  /** The size of the frame that has begun to arrive, or 0. */
  get awaited(): number {
    return this.needed - HEADER;
  }

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.held += chunk.length;
    if (this.held < this.needed) return;
    let bytes = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    for (;;) {
      this.needed = bytes.length < HEADER ? HEADER : HEADER + bytes.readUInt32LE();
      if (bytes.length < this.needed) break;
      this.onFrame(bytes.subarray(HEADER, this.needed));
      bytes = bytes.subarray(this.needed);
    }
    this.chunks = bytes.length > 0 ? [bytes] : [];
    this.held = bytes.length;
  }
}
