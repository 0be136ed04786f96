import { expect, it } from "vitest";
import { commandOf, writtenCall } from "../../src/core/tool-calls.js";

const properties = { bid: { type: "string" }, value: {} };
const TOOLS = [{ name: "fill", description: "", parameters: { properties } }];

it.each([
  ["fill()", {}],
  [` fill( '12' , "a, b)" , ) `, { bid: "12", value: "a, b)" }],
  [String.raw`fill(12, 'it\'s\n\u00e9\d')`, { bid: "12", value: "it's\né\\d" }],
  ["fill(value=['a', -1.5, True], bid='a7')", { bid: "a7", value: ["a", -1.5, true] }],
])("reads %s as a tool call, which Contracts take it for", (text, args) => {
  const call = { name: "fill", arguments: args };
  expect(writtenCall(text, TOOLS)).toEqual(call);
  expect(commandOf(text, TOOLS)).toBe(commandOf(call, TOOLS));
});

it.each([
  "print('a')",
  "fill('1'); fill('2')",
  "fill('1')\nfill('2')",
  "fill(str(1))",
  "fill('1' + '2')",
  "fill(f'{1}')",
  "fill('1', '2', '3')",
  "fill('1', bid='2')",
])("finds no call in %j", (text) => {
  expect(writtenCall(text, TOOLS)).toBeUndefined();
});
