/** A digest of each part of some code and its data, by a name that a user would recognise. */
export type CodeFingerprint = Readonly<Record<string, string>>;

/** Python's bytecode, and so every other part, differs between its versions. */
const PYTHON = "Python's version";
const MAX_PARTS_SHOWN = 5;

/**
 * Names the parts that differ, or gives undefined if none does. A part that only one side has is
 * no difference: whatever uses a new part has changed itself, and a result that was stored
 * without a fingerprint matches any.
 */
export function changedParts(stored: CodeFingerprint, now: CodeFingerprint): string | undefined {
  const names = Object.keys(now)
    .filter((name) => Object.hasOwn(stored, name) && stored[name] !== now[name])
    .sort();
  if (names.includes(PYTHON)) return `${PYTHON}, from ${stored[PYTHON]} to ${now[PYTHON]}`;
  const more = names.length > MAX_PARTS_SHOWN ? ` and ${names.length - MAX_PARTS_SHOWN} more` : "";
  return names.length > 0 ? names.slice(0, MAX_PARTS_SHOWN).join(", ") + more : undefined;
}

/** Adds the owner's name to each part, so that several fingerprints can be merged. */
export function partsOf(owner: string, fingerprint: CodeFingerprint = {}): CodeFingerprint {
  return Object.fromEntries(
    Object.entries(fingerprint).map(([name, digest]) => [
      name === PYTHON || name === owner ? name : `${name} (in ${owner})`,
      digest,
    ]),
  );
}
