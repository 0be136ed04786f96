import { createContext, Script } from "node:vm";

const context = createContext({ work: undefined });
const script = new Script("work()");

/**
 * Runs synchronous work, and stops it if it outlasts the time. False means that it was stopped,
 * wherever it stood and with no `finally` run. Nothing else in this process moves meanwhile.
 */
export function finishesWithin(seconds: number, work: () => void): boolean {
  context.work = work;
  try {
    script.runInContext(context, { timeout: Math.ceil(seconds * 1000), displayErrors: false });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException)?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return false;
    throw error;
  } finally {
    context.work = undefined;
  }
}
