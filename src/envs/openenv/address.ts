import { unescape as decode } from "node:querystring";
import { invalid, RiglineError } from "../../core/errors.js";

export const PREFIX = "openenv:";

export interface Address {
  /** With http or https, and no password or final slash. */
  readonly base: string;
  readonly headers: Readonly<Record<string, string>>;
}

const PATTERN = /^(?:http|ws)(s?):\/\/(\[[^\]]*\]|[^/:]+)(?::([\d*?]+))?(\/.*)?$/i;
/** A proxy that decodes these could be led out of the allowed path. */
const HIDDEN_CLIMB = /(\.|%2e){2}|%25/i;

export function parseAddress(id: string): Address {
  const url = urlIn(id);
  if (!url) {
    throw new RiglineError(
      "unknown_environment",
      'This is not the id of an OpenEnv server. Write "openenv:" and its base URL, with no query, as in openenv:http://localhost:8000.',
    );
  }
  const login = [url.username, url.password].map((part) => decode(part)).join(":");
  const authorization = `Basic ${Buffer.from(login).toString("base64")}`;
  return { base: url.origin + pathOf(url), headers: login === ":" ? {} : { authorization } };
}

/** One spelling for all those of a URL. */
export function canonicalUrlId(id: string): string {
  const url = urlIn(id);
  return url ? PREFIX + url.origin + pathOf(url) : id;
}

/**
 * Matches a URL part by part, as it will be called. Over its whole text, "http://host:*" would
 * also match "http://host:1@elsewhere", and "https://*.hf.space" "https://elsewhere/.hf.space".
 */
export function urlMatcher(pattern: string): (id: string) => boolean {
  if (pattern === `${PREFIX}*`) return (id) => id.startsWith(PREFIX);
  const [, secure, host = "", port, path = ""] = PATTERN.exec(pattern.slice(PREFIX.length)) ?? [];
  if (secure === undefined) {
    const example = "openenv:https://*.example.com, or openenv:http://localhost:*/envs/*";
    throw invalid(`${pattern} is not a pattern of URLs, like ${example}.`);
  }
  const isNumeric = /^[\d.*?]*\d[\d.*?]*$/.test(host);
  const hostGlob = globOf(host.toLowerCase(), host === "*" ? "." : isNumeric ? "\\d" : "[^.]");
  const usualPort = secure ? "443" : "80";
  const portGlob = globOf(port ?? usualPort, "\\d");
  const pathGlob = globOf(path.replace(/(\/ws)?\/*$/, ""));
  return (id) => {
    const url = urlIn(id);
    if (!url || url.protocol !== (secure ? "https:" : "http:")) return false;
    const path = pathOf(url);
    return (
      hostGlob.test(url.hostname) &&
      portGlob.test(url.port || usualPort) &&
      (pathGlob.test(path) || pathGlob.test(`${path}/`)) &&
      !HIDDEN_CLIMB.test(path)
    );
  };
}

function urlIn(id: string): URL | undefined {
  const text = id.slice(PREFIX.length).replace(/^ws(?=s?:)/i, "http");
  if (!id.startsWith(PREFIX) || !/^https?:\/\/[^?#]+$/i.test(text)) return undefined;
  return URL.canParse(text) ? new URL(text) : undefined;
}

function pathOf({ pathname }: URL): string {
  return pathname.replace(/(\/ws)?\/?$/, "");
}

/** `*` is any number of `character`, and `?` is one. */
export function globOf(pattern: string, character = "."): RegExp {
  const literal = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${literal.replaceAll("?", character).replaceAll("*", `${character}*`)}$`);
}
