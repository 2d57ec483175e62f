"""What MkDocs needs to make a site of this repository.

The site has the repository's own layout, so that one relative link works in both.
"""

import html
import json
import re
from pathlib import Path

import typer
from latex2mathml.converter import convert
from mkdocs.structure.files import File

from certified_gp.cli.app import app
from certified_gp.cli.schema import json_schema

ROOT = Path(__file__).resolve().parents[2]
PUBLISHED = (
    "README.md",
    "CHANGELOG.md",
    "certified_gp/**/*.py",
    "docs/**/*",
    "examples/*",
    "proofs/**/*",
    "reports/*",
)


def on_config(config):
    for folder in ("reports", "proofs"):
        names = sorted(path.name for path in (ROOT / folder).glob("*.md"))
        config.nav.insert(-1, {folder.capitalize(): [f"{folder}/{name}" for name in names]})


def on_files(files, config):
    for pattern in PUBLISHED:
        for path in sorted(ROOT.glob(pattern)):
            if path.is_file() and not path.is_relative_to(config.docs_dir):
                files.append(File(path.relative_to(ROOT).as_posix(), str(ROOT), config.site_dir, False))


def on_page_markdown(markdown, **_):
    markdown = re.sub(r"\$`(.*?)`\$", r"$\1$", markdown)  # GitHub's other spellings of a formula
    markdown = re.sub(r"```math\n(.*?)```", r"$$\n\1$$", markdown, flags=re.DOTALL)
    markdown = re.sub(r".* fills this page from .*", "", markdown)  # for readers of the repository
    markdown = markdown.replace("<!-- commands -->", "\n\n".join(COMMANDS))
    return re.sub(r"<!-- schema (\S+) -->", lambda found: schema_text(found[1]), markdown)


def on_page_content(content, page, **_):
    if page.file.src_uri.startswith("docs/reference/"):  # a docstring names a page by its path
        content = re.sub(r"\bdocs/([\w-]+)\.md\b", r'<a href="../\1.html">\g<0></a>', content)
    # Browsers draw MathML themselves, so formulas need no script from the network.
    return re.sub(
        r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>',
        lambda found: convert(html.unescape(found[2]), display="block" if found[1] == "div" else "inline"),
        content,
        flags=re.DOTALL,
    )


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def command_sections(command, parent=None):
    context = typer.Context(command, info_name=command.name or "certified-gp", parent=parent)
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    rows = [(f"`{name.replace('|', ',')}`", html.escape(meaning, quote=False)) for name, meaning in records]
    yield f"## {context.command_path}"
    yield f"```text\n{context.command_path} {' '.join(command.collect_usage_pieces(context))}\n```"
    yield command.help
    if rows:
        yield table(("argument", "meaning"), rows)
    for each in getattr(command, "commands", {}).values():
        yield from command_sections(each, context)


COMMANDS = list(command_sections(typer.main.get_command(app)))


def forms(schema):
    """What a value may be, in words. Null is left out, since it only means that the key is absent."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return [f"[{name}](#{name.lower()})"]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return list(dict.fromkeys(form for choice in choices for form in forms(choice)))
    if "const" in schema or "enum" in schema:
        return [f'`"{value}"`' for value in schema.get("enum") or [schema["const"]]]
    kinds = schema.get("type", "anything")
    if kinds == "array":
        items = forms(schema.get("items", {}))
        return [f"list of {items[0]}" if len(items) == 1 else f"list of ({', '.join(items)})"]
    kinds = [kinds] if isinstance(kinds, str) else kinds
    # A number may always be written as a string.
    return ["number"] if {"number", "string"} == set(kinds) - {"null"} else [k for k in kinds if k != "null"]


def key_text(value):
    has_default = value.get("default") not in (None, "", [], {})
    default = f"; default `{json.dumps(value['default'])}`" if has_default else ""
    return f"{value.get('description', '')} <small>({', '.join(forms(value))}{default})</small>"


def part_text(part):
    rows = [
        (f"`{key}`" + " (required)" * (key in part.get("required", ())), key_text(value))
        for key, value in part.get("properties", {}).items()
    ]
    body = table(("key", "meaning and type"), rows) if rows else f"It is one of {', '.join(forms(part))}."
    return f"{part.get('description', '')}\n\n{body}"


def schema_text(name):
    """The whole, and then each part in the order of its first mention."""
    schema = json_schema(name)
    sections, waiting = [part_text(schema)], dict(schema["$defs"])
    for section in sections:
        for part in re.findall(r"\[(\w+)\]\(#", section):
            if part in waiting:
                sections.append(f"## {part}\n\n{part_text(waiting.pop(part))}")
    return "\n\n".join(sections)
