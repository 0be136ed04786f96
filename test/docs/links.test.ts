import { expect, test } from "vitest";
import { exists, linksIn, MANUAL, PAGES, sectionsOf } from "./pages.js";

test.each(PAGES)("every link in %s leads to a file, and to a heading if it names one", (page) => {
  const broken = linksIn(page).filter(
    ([path, anchor]) => !exists(path) || (anchor !== undefined && !sectionsOf(path).has(anchor)),
  );
  expect(broken).toEqual([]);
});

test("the index lists every page", () => {
  const listed = ["docs/README.md", ...linksIn("docs/README.md").map(([path]) => path)];
  expect(MANUAL.filter((page) => !listed.includes(page))).toEqual([]);
});
