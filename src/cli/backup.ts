import type { Command } from "commander";
import { backUp } from "../store/backup.js";
import { print } from "./output.js";

export function addBackup(program: Command): void {
  program
    .command("backup")
    .description("copy a data folder's store, even while a server is using it")
    .argument("<data>", "the data folder")
    .argument("<destination>", "a new folder, which `rigline serve --data` can use as it is")
    .action((data: string, destination: string) => {
      backUp(data, destination);
      print(`Backed up ${data} to ${destination}`);
    });
}
