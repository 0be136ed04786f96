export { readDocument, readUserFile } from "../store/files.js";
