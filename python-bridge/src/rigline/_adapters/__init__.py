"""What Rigline knows of other projects' environments. Only a worker imports these modules."""

#: Each adapter's factory, as `module:name` in this package. It gets the rest of the id, and
#: `env_kwargs`. The key is the prefix of its ids, which the server's catalog lists too, and the
#: name of the extra that installs what it imports.
ADAPTERS = {
    "alfworld": "games.alfworld:AlfWorld",
    "textworld": "games.textworld:TextWorld",
    "browser": "browser.environment:Browser",
    "reasoning_gym": "reasoning.environment:ReasoningGym",
}
