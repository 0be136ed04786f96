import { messageOf } from "../core/errors.js";

/** SQLite's error in an operator's words. */
export function whyStoreFailed(error: unknown): string {
  const message = messageOf(error);
  if (/disk is full|ENOSPC/.test(message)) {
    return "the disk is full. Nothing has changed: free some space and try again.";
  }
  return /disk I\/O error/.test(message) ? `${message}. The disk may be full.` : message;
}
