"""The settings, queries, commands and routes that the manual shows are ones that feeddock takes."""

import json
import re
import shlex

import click
import pytest

from chalicelib.cli.main import feeddock
from chalicelib.core.config.parse import parse_config
from chalicelib.handlers.api import ROUTES
from tests.docs.pages import PAGES, ROOT, blocks, commands, inline_code, text_of

SAMPLES = {
    "metadata": {
        "ID": "1",
        "Title": "Star",
        "Year": 2021,
        "Studio": "Acme",
        "Runtime": 90,
        "Release Date": "2021-05-01",
    },
    "studios": {"ID": "1", "Name": "Acme", "Active": True},
    "avails": {
        "ID": "1",
        "ALID": "1",
        "Territory": "US",
        "LicenseType": "EST",
        "FormatProfile": "HD",
        "Start": "2021-05-01",
        "End": "Open",
    },
    "titles": {"ID": "1", "Basic": {"ContentID": "1", "LocalizedInfo": [{"TitleDisplayUnlimited": "A", "Genre": "B"}]}},
    "companies": {
        "ID": "1",
        "ОГРН": "1",
        "СвНаимЮЛ": {"НаимЮЛПолн": "А"},
        "СвОКВЭД": {"СвОКВЭДДоп": [{"КодОКВЭД": "62.01"}]},
    },
}


def code_in(language):
    return [(page, block.code) for page in PAGES for block in blocks(page, language)]


def shell_lines(page):
    return [command for block in blocks(page, "sh", "console") for command, _ in commands(block)]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_each_toml_block_is_valid_settings(page):
    for block in blocks(page, "toml"):
        has_section = re.match(r"(\s|#.*)*\[", block.code)
        settings = block.code if has_section else f"[feeds.example]\n{block.code}"
        assert parse_config(settings.encode(), ROOT) != parse_config(b"")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/**/*.toml")), ids=lambda path: path.parent.name)
def test_each_example_feeds_file_is_valid(path):
    assert parse_config(path.read_bytes(), path.parent).feeds


def test_each_json_block_is_json():
    assert all(json.loads(code) for _, code in code_in("json"))


def test_each_sql_block_is_answered(dock):
    for collection, record in SAMPLES.items():
        dock.load(json.dumps([record]), "--collection", collection, name="sample.json")
    results = [(page, dock.run("query", "--", sql)) for page, sql in code_in("sql")]
    assert results
    assert [(page, result.stderr) for page, result in results if result.exit_code] == []


def parse_command(words, *, whole):
    """Raise UsageError where the command line would. A command that is not `whole` may lack its arguments."""
    command, words = feeddock, list(words)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        _, command, words = command.resolve_command(click.Context(command), words)
    context = click.Context(command)
    values, surplus, _ = command.make_parser(context).parse_args(words)
    if surplus:
        raise click.UsageError(f"Too many arguments: {surplus}")
    for parameter in command.params:
        value = values.get(parameter.name)
        given = isinstance(value, str | tuple | list) and value
        if whole and parameter.required and not given:
            raise click.MissingParameter(param=parameter)
        if given and isinstance(parameter.type, click.Choice) and not value.isupper():
            for choice in value.split("|"):
                parameter.type.convert(choice, parameter, context)


def refusal(line, *, whole):
    words = shlex.shlex(line if whole else re.sub(r"[\[\]]|\.\.\.", "", line), posix=True)
    words.whitespace_split = True
    try:
        parse_command(list(words)[1:], whole=whole)
    except click.UsageError as error:
        return f"{line}: {error.format_message()}"


@pytest.mark.parametrize("page", PAGES)
def test_each_command_is_accepted(page):
    up_to_a_pipe_or_redirection = r"""(?:^|\$\()(feeddock (?:"[^"]*"|'[^']*'|[^"'|>)#])*)"""
    typed = [found for line in shell_lines(page) for found in re.findall(up_to_a_pipe_or_redirection, line)]
    named = [code.partition(" > ")[0] for code in inline_code(page) if code.startswith("feeddock ")]
    refusals = [refusal(line, whole=True) for line in typed] + [refusal(line, whole=False) for line in named]
    assert list(filter(None, refusals)) == []


@pytest.mark.parametrize(
    "line",
    ["feeddock lode a", "feeddock load a --fed b", "feeddock undo", "feeddock stop a", "feeddock query --format x"],
)
def test_a_wrong_command_would_be_noticed(line):
    assert refusal(line, whole=True)


def test_each_route_that_is_named_exists():
    routes = [re.sub(r"\{\w+\}", "[^/]+", f"{method} {route.path}") for route in ROUTES for method in route.methods]
    named = {code.split("?")[0] for page in PAGES for code in inline_code(page) if re.match(r"[A-Z]{3,6} /", code)}
    assert named
    assert [one for one in named if not any(re.fullmatch(route, one) for route in routes)] == []


def test_each_route_is_documented():
    page = text_of("docs/http.md")
    assert [route.path for route in ROUTES if not re.search(rf"[` ]{re.escape(route.path)}[`?]", page)] == []


def every_command(group=feeddock, words="feeddock"):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from every_command(command, f"{words} {name}")
        else:
            yield f"{words} {name}", command


def test_each_command_and_option_is_documented():
    """An option is in its command's row, or in the text above that table. The page's start says who lacks --json."""
    start, *sections = text_of("docs/commands.md").split("\n## ")
    for words, command in every_command():
        said = " ".join(
            section.partition("|")[0] + row
            for section in sections
            for row in section.splitlines()
            if f"`{words}" in row
        )
        options = [one.opts for one in command.params if isinstance(one, click.Option)]
        assert said, words
        assert [names for names in options if not any(name in f"{said} --json" for name in names)] == [], words
        assert ["--json"] in options or f"`{words.removeprefix('feeddock ')}`" in start, words
