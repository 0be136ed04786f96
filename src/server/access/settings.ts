import { X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";
import { invalid, messageOf } from "../../core/errors.js";
import { readUserFile } from "../../store/files.js";
import { decodeText } from "../../util/decode-text.js";
import { suggest } from "../../util/text.js";
import type { ServerConfig } from "../config.js";
import type { ContextOptions } from "../context.js";
import { isRole, ROLES } from "./roles.js";
import type { AccessOptions, Grant } from "./tokens.js";

export interface AccessFlags {
  readonly tokenFile?: string;
  readonly withoutToken?: boolean;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsClientCa?: string;
}

const WORD = /^[\x21-\x7e]+$/;
const JOINER = /[:=,;]/;

/** Reads and checks every file that the flags or the config name. */
export function accessSettings(
  flags: AccessFlags,
  config: ServerConfig,
): AccessOptions & Pick<ContextOptions, "followTls"> {
  const tokenFile = flags.tokenFile ?? config.token_file;
  const withoutToken = flags.withoutToken ?? config.without_token;
  if (withoutToken && tokenFile !== undefined) {
    throw invalid("Give a token file or --without-token, not both.");
  }
  const { cert, key, ca } = readPems("tls", {
    cert: flags.tlsCert ?? config.tls?.cert,
    key: flags.tlsKey ?? config.tls?.key,
    ca: flags.tlsClientCa ?? config.tls?.client_ca,
  });
  if (!cert && (ca || config.tls))
    throw invalid("TLS needs the server's own certificate: give --tls-cert and --tls-key.");
  return {
    token: tokenFile === undefined ? undefined : readTokens(tokenFile),
    withoutToken,
    tls: cert && key && { cert, key, clientCa: ca },
    followTls: config.follow_tls && readPems("follow_tls", config.follow_tls),
  };
}

/** Checks the files at start-up, since a bad one would otherwise fail each handshake with no explanation. */
export function readPems(setting: string, paths: Partial<Record<"cert" | "key" | "ca", string>>) {
  const [cert, key, ca] = [paths.cert, paths.key, paths.ca].map((path) =>
    path === undefined ? undefined : readUserFile(path),
  );
  const refusal = (why: string) => invalid(`Cannot use the files of ${setting}: ${why}.`);
  if (!cert !== !key) throw refusal("a certificate and its key go together, so give both");
  try {
    for (const pem of [cert, ca]) if (pem) new X509Certificate(pem);
    createSecureContext({ cert, key, ca });
  } catch (error) {
    const wanted = "certificates and their own unencrypted key, in PEM";
    throw refusal(`${messageOf(error)}. They must be ${wanted}`);
  }
  return { cert, key, ca };
}

/** One bare token, or lines of `ROLE TOKEN [NAME]`. No error quotes the file, which holds secrets. */
export function readTokens(path: string): string | Grant[] {
  // A comment may be in any code page, and the words outside comments are checked below.
  const text = decodeText(readUserFile(path), { fatal: false }).trimEnd();
  const refusal = (problem: string) => invalid(`The token file ${path}${problem}`);
  const form = `Write one token in it, or lines of ROLE TOKEN [NAME].`;
  // Taken for a bare token, a line such as `viewer=abc` would get every role.
  const [start = ""] = text.trim().toLowerCase().split(JOINER);
  if (WORD.test(text.trim()) && !isRole(start)) return text.trim();
  const grants: Grant[] = [];
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    const words = line.replace(/(^|\s)#.*/, "").match(/\S+/g) ?? [];
    if (words.length === 0) continue;
    const wrong = (problem: string) => refusal(`, line ${index + 1}: ${problem}`);
    if (!words.every((word) => WORD.test(word))) {
      throw wrong("a character is not ASCII. Save the file as plain ASCII or UTF-8.");
    }
    const [first = "", token, given, ...extra] = words;
    const role = first.toLowerCase().replace(/:$/, "");
    if (JOINER.test(role) && isRole(role.split(JOINER)[0])) {
      throw wrong("expected ROLE TOKEN [NAME], with spaces between them.");
    }
    if (!isRole(role)) throw wrong(`it does not start with a role.${suggest("", ROLES)} ${form}`);
    if (token === undefined || extra.length > 0) throw wrong("expected ROLE TOKEN [NAME].");
    const name = given ?? `${role}-${index + 1}`;
    if (grants.some((each) => each.token === token || each.name === name)) {
      throw wrong("an earlier line has the same token or the same name.");
    }
    grants.push({ role, token, name });
  }
  if (grants.length > 0) return grants;
  throw refusal(` is empty. ${form}`);
}
