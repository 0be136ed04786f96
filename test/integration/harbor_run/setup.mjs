export { default } from "../bubblewrap.mjs";
