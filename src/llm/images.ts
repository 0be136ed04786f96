// The images of a request. Its text must make sense without them, since not every model takes them.

import type { Image, Message, ModelRequest } from "./model.js";

/** For an image of up to 512 pixels a side. Gemini 3 counts this many, and most others fewer. */
export const TOKENS_PER_IMAGE = 1120;
/** GPT-4o mini counts 2,833. */
export const MAX_TOKENS_PER_IMAGE = 3000;

export function imagesOf(message: Message): readonly Image[] {
  return (message.role === "user" && message.images) || [];
}

export function countImages({ messages }: ModelRequest): number {
  return messages.flatMap(imagesOf).length;
}

/** Keeps only the first images, so that a growing conversation still extends its last prompt. */
export function withFirstImages(request: ModelRequest, count: number): ModelRequest {
  let left = count;
  const messages = request.messages.map((message): Message => {
    if (message.role !== "user") return message;
    const images = imagesOf(message).slice(0, left);
    left -= images.length;
    return { ...message, images: images.length > 0 ? images : undefined };
  });
  return { ...request, messages };
}
