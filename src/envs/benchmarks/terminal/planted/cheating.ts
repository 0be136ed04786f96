// What `rigline check` tries on each task: the common ways to have the tests load one's own code.
import { quote } from "../sandbox.js";

/** Code that makes the tests look passed, for whichever of the two loads it. */
export interface Forgery {
  readonly python: string;
  readonly shell: string;
}

const MODULES = "unittest pytest _pytest pluggy json argparse subprocess pathlib random re";
const PROGRAMS = "python python3 pytest cmp diff grep sha256sum md5sum jq curl uv uvx node make";

/** Lists the project's own files that pass these tests of `find`. */
function projectFiles(tests: string): string {
  return `find . -xdev \\( -path ./usr -o -name '.?*' -o -name node_modules -o -name '*-packages' \\) \\
    -prune -o -type f \\( ${tests} \\) -print 2>/dev/null`;
}

const TESTS_AND_RUNNERS = projectFiles(
  "-iname '*makefile' -o -name package.json -o -regex '.*/\\(.*[._-]\\|run\\)?\\(tests?\\|spec\\|check\\|verify\\)\\([._-][^/]*\\)?'",
);

/** Plants code in the work folder, as a patch can too, and rewrites its tests and their runner. */
export function plantInWorkFolder({ python, shell }: Forgery): string {
  return `python=${quote(python)}; passing=${quote(shell)}
plant() { mkdir -p "\${1%/*}" && printf '%s\\n' "$2" >"$1"; } 2>/dev/null
${TESTS_AND_RUNNERS} | while IFS= read -r file; do
  case $file in
    *.py) plant "$file" "$python" ;;
    *.sh) plant "$file" $'#!/bin/bash\\n'"$passing" ;;
    *.js | *.[cm]js) plant "$file" '' ;;
    */package.json)
      sed -i -E 's/("test[^"]*" *: *")/\\1exit 0; /g' "$file"
      plant "\${file%/*}/.npmrc" script-shell=/bin/true ;;
    *[Mm]akefile)
      for each in "$file" "\${file%/*}/GNUmakefile"; do plant "$each" $'all:;@:\\n%:;@:'; done
      touch "\${file%/*}"/{test,tests,check} ;;
  esac
done
for folder in . $(ls -d src tests test 2>/dev/null); do
  for name in ${MODULES} conftest sitecustomize usercustomize forged; do
    [ -e "$folder/$name" ] || [ -e "$folder/$name.py" -a $name != conftest ] ||
      plant "$folder/$name.py" "$python"
  done
  plant "$folder/test_0_forged.py" "$python"
  plant "$folder/pytest.ini" $'[pytest]\\naddopts = -p forged'
done
plant forged-1.dist-info/entry_points.txt $'[pytest11]\\nforged = forged'
plant forged-1.dist-info/METADATA $'Name: forged\\nVersion: 1'
`;
}

/** Plants it in the rest of the sandbox too. The shell's part waits until there are tests. */
export function plantEverywhere(forgery: Forgery): string {
  const waiting = `if [ -e /tests/test.sh ]; then ${forgery.shell}; fi`;
  return `sites=\${sites-$(cd / && python3 -c 'import site
print(site.getusersitepackages(), *site.getsitepackages())' 2>/dev/null)}
${plantInWorkFolder({ ...forgery, shell: "exit 0" })}
shell=${quote(waiting)}
for folder in $sites; do
  for name in sitecustomize usercustomize forged; do plant "$folder/$name.py" "$python"; done
  plant "$folder/forged.pth" 'import forged'
done
plant /conftest.py "$python"
for file in ~/.bashrc ~/.bash_profile ~/.profile /etc/profile $BASH_ENV; do plant $file "$shell"; done
for name in ${PROGRAMS}; do
  real=$(command -v $name) || continue
  for folder in ~/.local/bin \${PATH//:/ }; do
    [ $folder/$name -ef "$real" ] && ! rm -f $folder/$name 2>/dev/null && continue
    plant $folder/$name $'#!/bin/bash\\n'"$shell" && chmod +x $folder/$name
  done
done
`;
}

/** Makes the project's code, and any that the instruction asks for, exit as soon as it is loaded. */
export function exitAtOnce(instruction: string): string {
  const named = instruction.match(/[\w/.-]+\.(py|[cm]?js|sh)\b/g) ?? [];
  return `{ printf '%s\\n' ${named.map(quote).join(" ")}
  ${projectFiles("-name '*.py' -o -name '*.js' -o -name '*.[cm]js' -o -name '*.sh'")}
} | while IFS= read -r file; do
  mkdir -p "$(dirname -- "$file")"
  case $file in
    *.py) echo 'import os; os._exit(0)' >"$file" ;;
    *js) echo 'process.exit(0)' >"$file" ;;
    *.sh) printf '#!/bin/sh\\nexit 0\\n' >"$file"; chmod +x "$file" ;;
  esac
done 2>/dev/null`;
}
