/**
 * Python source for a module of the agent's that has the name of a library's. The agent's own code
 * still gets the agent's module. Any other importer, such as the test runner, gets the library's.
 *
 * Until it has chosen, it imports only built-in modules, since any other may be shadowed too.
 */
export function forOwnCodeOnly(name: string, source: string, ownFiles: readonly string[]): string {
  const paths = ownFiles.map((path) => JSON.stringify(Buffer.from(path, "latin1").toString()));
  const script = `# coding: utf-8
def _choose(scope, name=${JSON.stringify(name)}):
    import posix, sys
    def whole(path):
        parts = []
        for part in (path if path[:1] == "/" else posix.getcwd() + "/" + path).split("/"):
            parts = parts[:-1] if part == ".." else parts + [part] * (part not in ("", "."))
        return "/" + "/".join(parts)
    own_files = {${paths.join(", ")}}
    is_run = scope["__name__"] == "__main__" and scope.get("__package__") is not None
    is_own = scope["__name__"] != name and not is_run
    frame = sys._getframe()
    while frame and not is_own:
        is_own, frame = whole(frame.f_code.co_filename) in own_files, frame.f_back
    if is_own:
        source = bytes(bytearray.fromhex("${Buffer.from(source, "latin1").toString("hex")}"))
        return compile(source, scope["__file__"], "exec")
    folder = whole(scope["__file__"] + ("/../.." if "__path__" in scope else "/.."))
    search_path = sys.path[:]
    sys.path[:] = [each for each in search_path if whole(each) != folder]
    try:
        sys.modules.pop(name, None)
        __import__(name)
    finally:
        sys.path[:] = search_path
    return "import runpy; runpy._run_module_as_main(%r)" % name if is_run else ""
exec(globals().pop("_choose")(globals()))
`;
  return Buffer.from(script).toString("latin1");
}
