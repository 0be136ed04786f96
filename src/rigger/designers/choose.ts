import { RiglineError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import type { Meter } from "../../llm/meter.js";
import type { LanguageModels } from "../../llm/model.js";
import type { Designer } from "../designer.js";
import { LlmDesigner } from "./llm/designer.js";
import { SearchDesigner } from "./search/designer.js";

/** The one that the curriculum's settings name. A model that cannot be used is refused here. */
export function chooseDesigner(
  curriculum: Curriculum,
  models: LanguageModels | undefined,
  meter: Meter,
  signal: AbortSignal | undefined,
): Designer {
  const { settings } = curriculum;
  const search = new SearchDesigner(curriculum);
  if (settings.designer === "search") return search;
  if (!models) throw new RiglineError("internal", "The llm designer was given no models.");
  return new LlmDesigner(curriculum, {
    model: models.open(settings.llm ?? {}, meter),
    searchMemory: search.memory() as JsonObject,
    signal,
  });
}
