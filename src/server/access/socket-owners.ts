// Asks the operating system which user is at the other end of a loopback connection.

import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { isIPv6, SocketAddress } from "node:net";
import { endianness } from "node:os";
import { promisify } from "node:util";

/** A connection as the server sees it. */
export interface ConnectionEnds {
  readonly localAddress?: string | undefined;
  readonly localPort?: number | undefined;
  readonly remoteAddress?: string | undefined;
  readonly remotePort?: number | undefined;
}

/** User ids, by the `clientKey` of a connection. */
export type Owners = ReadonlyMap<string, number>;

const LSOF_TIMEOUT_MS = 20_000;

export function clientKey(ends: ConnectionEnds): string {
  const { remoteAddress = "", remotePort = 0, localAddress = "", localPort = 0 } = ends;
  return `${endpoint(remoteAddress, remotePort)}->${endpoint(localAddress, localPort)}`;
}

/** The owners of this machine's open connections to a port. */
export function ownersOfClients(port: number): Promise<Owners> {
  return process.platform === "linux" ? ownersFromProc(port) : ownersFromLsof(port);
}

export async function ownersFromProc(port: number): Promise<Owners> {
  const tables = await Promise.all([
    readFile("/proc/net/tcp", "latin1"),
    // The file is absent where IPv6 is turned off.
    readFile("/proc/net/tcp6", "latin1").catch(() => ""),
  ]);
  const portInHex = `:${port.toString(16).toUpperCase().padStart(4, "0")} `;
  const owners = new Map<string, number>();
  for (const line of tables.join("").split("\n")) {
    if (!line.includes(portInHex)) continue;
    const [, from = "", to = "", , , , , uid, , inode] = line.trim().split(/ +/);
    // A socket that its process has closed has no inode, and may be listed as root's.
    if (Number(inode) > 0) owners.set(`${procEndpoint(from)}->${procEndpoint(to)}`, Number(uid));
  }
  return owners;
}

/** For macOS and the BSDs. Unless it runs as root, lsof lists only its own user's sockets. */
export async function ownersFromLsof(port: number): Promise<Owners> {
  const { stdout } = await promisify(execFile)("lsof", ["-nPw", `-iTCP:${port}`, "-Fun"], {
    env: { PATH: `/usr/sbin:/usr/bin:${process.env.PATH}` },
    timeout: LSOF_TIMEOUT_MS,
  });
  const owners = new Map<string, number>();
  let uid = Number.NaN;
  for (const line of stdout.split("\n")) {
    if (line.startsWith("u")) uid = Number(line.slice(1));
    if (!line.startsWith("n") || !line.includes("->")) continue;
    owners.set(line.slice(1).split("->").map(lsofEndpoint).join("->"), uid);
  }
  return owners;
}

/** The kernel prints an address as 32-bit words in the machine's byte order. */
function procEndpoint(text: string): string {
  const [address = "", port = ""] = text.split(":");
  const bytes = Buffer.from(address, "hex");
  if (endianness() === "LE") bytes.swap32();
  const host =
    bytes.length === 4 ? bytes.join(".") : bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:");
  return endpoint(host, Number.parseInt(port, 16));
}

function lsofEndpoint(text: string): string {
  const colon = text.lastIndexOf(":");
  return endpoint(text.slice(0, colon).replace(/^\[|\]$/g, ""), Number(text.slice(colon + 1)));
}

/** gRPC's C library reaches an IPv4 address through an IPv6 socket, so both get one spelling. */
function endpoint(host: string, port: number): string {
  const canonical = isIPv6(host)
    ? new SocketAddress({ address: host, family: "ipv6" }).address
    : host;
  return `${canonical.replace(/^::(ffff:)?(?=\d+\.)/, "")}:${port}`;
}
