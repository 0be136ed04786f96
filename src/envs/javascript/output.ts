import { AsyncLocalStorage } from "node:async_hooks";

const inUserCode = new AsyncLocalStorage<true>();
let isWatching = false;

/**
 * Runs `work` so that what it prints, now or from a later callback, goes to stderr. Programs read
 * our stdout: it holds the server's address, or a command's results.
 */
export function printingToStderr<T>(work: () => T): T {
  if (!isWatching) watchStdout();
  return inUserCode.run(true, work);
}

/** Whether what is running now began in an environment's code, such as one of its timers. */
export function isInUserCode(): boolean {
  return inUserCode.getStore() === true;
}

/** The same object, each of whose methods prints to stderr. */
export function withMethodsPrintingToStderr<T extends object>(object: T): T {
  return new Proxy(object, {
    get(target, key) {
      const member: unknown = Reflect.get(target, key);
      if (typeof member !== "function") return member;
      return (...args: unknown[]) => printingToStderr(() => member.apply(target, args));
    },
  });
}

function watchStdout(): void {
  isWatching = true;
  const { stdout, stderr } = process;
  const { write } = stdout;
  stdout.write = (...args: unknown[]): boolean =>
    inUserCode.getStore()
      ? Reflect.apply(stderr.write, stderr, args)
      : Reflect.apply(write, stdout, args);
}
