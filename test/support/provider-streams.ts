// The events that each API streams for one reply.

import { chatEvents } from "./model-mock.js";

export interface Turn {
  readonly thought?: string;
  readonly signature?: string;
  readonly text?: string;
  readonly call?: { readonly id: string; readonly name: string; readonly arguments: object };
  /** In the API's own words. By default the reply ends normally. */
  readonly finish?: string;
  readonly input: number;
  readonly cached?: number;
  readonly output: number;
}

function pieces(text = "", size = 8000): string[] {
  return text.match(new RegExp(`.{1,${size}}`, "gs")) ?? [];
}

export function chatStream(turn: Turn, reasoningField = "reasoning_content", more = {}) {
  const { thought, text, call, finish, input, cached, output } = turn;
  const called = (fields: object) => ({ tool_calls: [{ index: 0, ...fields }] });
  const deltas = [
    ...pieces(thought).map((piece) => ({ [reasoningField]: piece })),
    ...pieces(text).map((content) => ({ content })),
    ...(call ? [called({ id: call.id, type: "function", function: { name: call.name } })] : []),
    ...pieces(JSON.stringify(call?.arguments), 5).map((piece) =>
      called({ function: { arguments: piece } }),
    ),
  ];
  const usage = {
    prompt_tokens: input,
    completion_tokens: output,
    prompt_tokens_details: { cached_tokens: cached },
  };
  return chatEvents(deltas, finish ?? (call ? "tool_calls" : "stop"), usage, more);
}

export function claudeStream(turn: Turn) {
  const { signature, text, call, finish, input, cached = 0, output } = turn;
  // By default Claude leaves out the text of its thinking, and sends only the signature.
  const blocks = [
    signature && [
      { type: "thinking", thinking: "" },
      { type: "signature_delta", signature },
    ],
    text && [
      { type: "text", text: "" },
      { type: "text_delta", text },
    ],
    call && [
      { type: "tool_use", id: call.id, name: call.name, input: {} },
      { type: "input_json_delta", partial_json: JSON.stringify(call.arguments) },
    ],
  ].filter((block) => Array.isArray(block));
  const usage = { input_tokens: input - cached, cache_read_input_tokens: cached };
  return [
    { type: "message_start", message: { id: "msg_1", role: "assistant", usage } },
    { type: "ping" },
    ...blocks.flatMap(([block, delta], index) => [
      { type: "content_block_start", index, content_block: block },
      { type: "content_block_delta", index, delta },
      { type: "content_block_stop", index },
    ]),
    {
      type: "message_delta",
      delta: { stop_reason: finish ?? (call ? "tool_use" : "end_turn") },
      usage: { output_tokens: output },
    },
    { type: "message_stop" },
  ];
}

export function geminiStream(turn: Turn) {
  const { signature: thoughtSignature, text, call, finish = "STOP", input, cached, output } = turn;
  const last = call ? { functionCall: { name: call.name, args: call.arguments } } : { text: "" };
  const candidate = (part: object) => ({ content: { role: "model", parts: [part] } });
  const usageMetadata = {
    promptTokenCount: input,
    cachedContentTokenCount: cached,
    candidatesTokenCount: 4,
    thoughtsTokenCount: output - 4,
  };
  return [
    ...pieces(text).map((piece) => ({ candidates: [candidate({ text: piece })] })),
    {
      candidates: [{ ...candidate({ ...last, thoughtSignature }), finishReason: finish }],
      usageMetadata,
    },
  ];
}

export function responsesStream(turn: Turn) {
  const { signature, text, call, finish, input, cached, output } = turn;
  const item = (output_index: number, opened: object, closed = {}, ...between: object[]) => [
    { type: "response.output_item.added", output_index, item: opened },
    ...between,
    { type: "response.output_item.done", output_index, item: { ...opened, ...closed } },
  ];
  const delta = { type: "response.output_text.delta", item_id: "msg_1", delta: text };
  const called = { type: "function_call", id: "fc_1", call_id: call?.id, name: call?.name };
  const written = { arguments: JSON.stringify(call?.arguments), status: "completed" };
  const usage = {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cached },
    output_tokens: output,
  };
  return [
    { type: "response.created", response: { id: "resp_1", created_at: 0, model: "gpt-5" } },
    ...(signature
      ? item(0, { type: "reasoning", id: `rs_${signature}` }, { encrypted_content: signature })
      : []),
    ...(text ? item(1, { type: "message", id: "msg_1" }, {}, delta) : []),
    ...(call ? item(2, { ...called, arguments: "" }, written) : []),
    {
      type: finish ? "response.incomplete" : "response.completed",
      response: { usage, incomplete_details: finish && { reason: finish } },
    },
  ];
}
