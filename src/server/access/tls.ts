import { X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";
import { ServerCredentials } from "@grpc/grpc-js";
import { invalid, messageOf } from "../../core/errors.js";

/** All in PEM. */
export interface ServerTls {
  readonly cert: Buffer;
  readonly key: Buffer;
  /** With it, a client must show a certificate that it signed. */
  readonly clientCa?: Buffer | undefined;
}

/** Checks the files at start-up, since a bad one would otherwise fail each handshake with no explanation. */
export function checkTls(
  setting: string,
  { cert, key, ca }: Partial<Record<"cert" | "key" | "ca", Buffer>>,
): void {
  const refusal = (why: string) => invalid(`Cannot use the files of ${setting}: ${why}.`);
  if (!cert !== !key) throw refusal("a certificate and its key go together, so give both");
  try {
    for (const pem of [cert, ca]) if (pem) new X509Certificate(pem);
    createSecureContext({ cert, key, ca });
  } catch (error) {
    const wanted = "certificates and their own unencrypted key, in PEM";
    throw refusal(`${messageOf(error)}. They must be ${wanted}`);
  }
}

export function grpcCredentials(tls: ServerTls | undefined): ServerCredentials {
  if (!tls) return ServerCredentials.createInsecure();
  const { cert, key, clientCa = null } = tls;
  const own = { cert_chain: cert, private_key: key };
  return ServerCredentials.createSsl(clientCa, [own], clientCa !== null);
}

export function httpsOptions({ cert, key, clientCa: ca }: ServerTls) {
  return { cert, key, ca, requestCert: ca !== undefined, rejectUnauthorized: true };
}
