// What a report holds in place of a server. The page imports this file too.

/** The id of the element that holds the JSON. */
export const KEPT_VIEWS_ID = "kept-views";

export interface KeptViews {
  readonly writtenAt: string;
  /** By route. The one list of episodes has all that are kept, and the page filters it. */
  readonly views: Readonly<Record<string, unknown>>;
  /** The route of the first view, where that is not the overview. */
  readonly opensOn?: string | undefined;
  /** The success rate whose cost the comparison gives at first. */
  readonly level?: number | undefined;
  /** Sentences. */
  readonly leftOut: readonly string[];
}
