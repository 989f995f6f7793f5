import { mkdtempSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generate } from "selfsigned";

const EC = { keyType: "ec", algorithm: "sha256" } as const;

/** A fresh CA. `ca` is its PEM certificate; `issue` signs a pair that serves as a server's or a client's. */
export async function createAuthority(name = "test CA") {
  const root = await generate([{ name: "commonName", value: name }], {
    ...EC,
    extensions: [
      { name: "basicConstraints", cA: true },
      { name: "keyUsage", keyCertSign: true },
    ],
  });
  async function issue(commonName = "test", hosts = ["localhost", "127.0.0.1"]) {
    const altNames = hosts.map((host) =>
      /^[\d.]+$/.test(host) ? { type: 7 as const, ip: host } : { type: 2 as const, value: host },
    );
    const leaf = await generate([{ name: "commonName", value: commonName }], {
      ...EC,
      ca: { key: root.private, cert: root.cert },
      extensions: [{ name: "subjectAltName", altNames }],
    });
    return { cert: leaf.cert, key: leaf.private };
  }
  return { ca: root.cert, issue };
}

/** Publishes all files at once by swapping a link, as Kubernetes does for a Secret. Gives their lasting paths. */
export function mountSecret<Name extends string>(folder: string, files: Record<Name, string>) {
  const data = mkdtempSync(join(folder, "..version-"));
  for (const [name, text] of Object.entries<string>(files)) writeFileSync(join(data, name), text);
  symlinkSync(data, join(folder, "..next"));
  renameSync(join(folder, "..next"), join(folder, "..data"));
  return Object.fromEntries(Object.keys(files).map((name) => [name, join(folder, "..data", name)])) as Record<
    Name,
    string
  >;
}
