// Text from environments, models and files is escaped, so that it cannot control a terminal.

/** Control characters but line feed and tab, and the marks that reverse the text after them. */
const STEERING = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

const hex = (character: string, digits: number) =>
  character.charCodeAt(0).toString(16).padStart(digits, "0");

export function printable(text: string): string {
  return text.replace(STEERING, (character) =>
    character <= "\xff" ? `\\x${hex(character, 2)}` : `\\u${hex(character, 4)}`,
  );
}

/** The same JSON, with escapes for those of the characters that JSON allows as they are. */
export function printableJson(json: string): string {
  return json.replace(STEERING, (character) => `\\u${hex(character, 4)}`);
}
