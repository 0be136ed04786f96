// SQLite copies a store in one blocking call, so it gets a thread, and the command can show progress.

import { answerParent } from "../envs/processes/threads.js";
import { backUp } from "../store/backup.js";

await answerParent((folders: Parameters<typeof backUp>) => backUp(...folders));
