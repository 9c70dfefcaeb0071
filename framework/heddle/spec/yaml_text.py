"""Dicts, lists and strings to YAML text, which `yaml_tree` reads back as the same tree."""

import yaml

_TEXT = "tag:yaml.org,2002:str"
_NEVER_FOLD = 1 << 30


class _Dumper(yaml.CBaseDumper):
    """Knows no types, so `007` and `true` need no quotes."""

    def ignore_aliases(self, data: object) -> bool:
        return not isinstance(data, dict | list)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    return dumper.represent_scalar(_TEXT, text, style="|" if "\n" in text else None if text else '"')


_Dumper.add_representer(str, _text)
_Dumper.add_representer(type(None), lambda dumper, _: dumper.represent_scalar(_TEXT, ""))
_Dumper.add_representer(list, lambda dumper, entries: dumper.represent_sequence("tag:yaml.org,2002:seq", entries))
_Dumper.add_representer(dict, lambda dumper, entries: dumper.represent_mapping("tag:yaml.org,2002:map", entries))


def written(tree: object) -> str:
    return yaml.dump(tree, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=_NEVER_FOLD)
