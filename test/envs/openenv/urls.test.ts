import { describe, expect, it } from "vitest";
import { AllowList, canonicalId } from "../../../src/envs/allow-list.js";
import { Catalog } from "../../../src/envs/catalog.js";

describe("the URLs that an operator allowed", () => {
  it.each([
    ["http://envs.test:8000", "ws://ENVS.test:8000/ws", true],
    ["https://envs.test/", "https://user:token@envs.test:443", true],
    ["http://envs.test:*", "http://envs.test:8001/", true],
    ["https://*.envs.test", "https://a.envs.test", true],
    ["http://192.0.2.*:8000", "http://192.0.2.7:8000", true],
    ["http://envs.test/games/*", "http://envs.test/games/a/b", true],
    ["http://envs.test/*", "http://envs.test", true],
    ["*", "http://envs.test", true],
    ["http://envs.test", "http://envs.test:8000", false],
    ["https://envs.test", "http://envs.test:443", false],
    ["http://envs.test:*", "http://envs.test:1@other.test", false],
    ["http://envs.test:*", "http://envs.test:1/admin", false],
    ["http://envs.test*", "http://envs.test.other.test", false],
    ["https://*.envs.test", "https://other.test/.envs.test", false],
    ["https://*.envs.test", "https://other.test#.envs.test", false],
    ["https://*.envs.test", "https://other.test\\.envs.test", false],
    ["http://192.0.2.*:8000", "http://192.0.2.test:8000", false],
    ["http://envs.test/games/*", "http://envs.test/games/../admin", false],
    ["http://envs.test/games/*", "http://envs.test/games/%2e%2e%2fadmin", false],
  ])("openenv:%s and openenv:%s: %s", (pattern, url, isAllowed) => {
    expect(new AllowList([`openenv:${pattern}`]).allows(`openenv:${url}`)).toBe(isAllowed);
  });

  it("are patterns of whole URLs", async () => {
    expect(() => new AllowList(["openenv:envs.test"])).toThrow("is not a pattern of URLs");
    expect(new AllowList(["openenv:*"]).allows("js:a.js")).toBe(false);
    expect(canonicalId("openenv:ws://Envs.test:80/a/../")).toBe("openenv:http://envs.test");
    const catalog = new Catalog({ allowed: ["openenv:*"] });
    await expect(catalog.open({ id: "openenv:envs.test" }, 1)).rejects.toThrow("its base URL");
  });
});
