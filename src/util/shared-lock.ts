/** A readers-writer lock. Work that waits to run alone goes before any that comes after it. */
export class SharedLock {
  private sharing = 0;
  private onIdle: (() => void) | undefined;
  /** Settles when the latest work that runs alone has finished. */
  private lastAlone: Promise<unknown> | undefined;

  async shared<T>(work: () => Promise<T>): Promise<T> {
    while (this.lastAlone) await this.lastAlone;
    this.sharing++;
    try {
      return await work();
    } finally {
      if (--this.sharing === 0) this.onIdle?.();
    }
  }

  alone<T>(work: () => Promise<T>): Promise<T> {
    const result = (this.lastAlone ?? this.idle()).then(work);
    const release = () => {
      if (this.lastAlone === released) this.lastAlone = undefined;
    };
    const released = result.then(release, release);
    this.lastAlone = released;
    return result;
  }

  private idle(): Promise<void> {
    return new Promise((resolve) => {
      this.onIdle = resolve;
      if (this.sharing === 0) resolve();
    });
  }
}
