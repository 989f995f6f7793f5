import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect } from "node:tls";
import { expect } from "vitest";
import { createAuthority, mountSecret } from "../../support/certificates.js";
import type { Served } from "./processes.js";
import { type Events, until } from "./schedule.js";

const fingerprintOf = (cert: string) => new X509Certificate(cert).fingerprint256;

export async function certificateFiles(folder: string) {
  const { ca, issue } = await createAuthority();
  const first = await issue();
  return { ca, issue, folder, first, paths: mountSecret(folder, first) };
}

export function certificateEvents(
  { ca, issue, folder, first, paths }: Awaited<ReturnType<typeof certificateFiles>>,
  sidecar: Served,
  addresses: string[],
): Events {
  let current = fingerprintOf(first.cert);

  async function servedAt(address: string) {
    const [host, port] = address.split(":");
    const socket = connect({ host, port: Number(port), ca, ALPNProtocols: ["h2", "http/1.1"] });
    await once(socket, "secureConnect");
    const { fingerprint256 } = socket.getPeerCertificate();
    socket.destroy();
    return fingerprint256;
  }

  const served = () => Promise.all(addresses.map(servedAt));

  async function takesOver(cert: string) {
    current = fingerprintOf(cert);
    await until("every listener serves the new certificate", async () =>
      (await served()).every((each) => each === current),
    );
  }

  const halfway = (early: "cert" | "key", late: "cert" | "key") => async () => {
    const pair = await issue();
    await sidecar.logs("is not the key of", () => writeFileSync(paths[early], pair[early]));
    expect(await served()).toEqual(addresses.map(() => current));
    writeFileSync(paths[late], pair[late]);
    await takesOver(pair.cert);
  };

  return {
    async "rotate both files at once"() {
      const pair = await issue();
      mountSecret(folder, pair);
      await takesOver(pair.cert);
    },
    "rotate the certificate before its key": halfway("cert", "key"),
    "rotate the key before its certificate": halfway("key", "cert"),
  };
}
