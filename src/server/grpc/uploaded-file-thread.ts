import { parseFile } from "../../core/input/document.js";
import { answerParent } from "../../envs/processes/threads.js";

await answerParent((input: Parameters<typeof parseFile>) => parseFile(...input));
