"""What a server offers, as calls with a schema each: its MCP tools, or the operations of its OpenAPI."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Schema = dict[str, Any]

_ACTIONS = ("action", "operation", "op", "command", "cmd", "method", "mode")
_DEEPEST = 6


@dataclass(frozen=True)
class Call:
    name: str  # a tool, or a method and a path
    words: list[str]
    description: str
    schema: Schema
    fixed: dict[str, str] = field(default_factory=dict)  # the action, of a tool that has several
    places: dict[str, str] | None = None  # for REST: path, query or header, by parameter. The rest is the body

    @property
    def title(self) -> str:
        return " ".join([self.name, *self.fixed.values()])

    def step(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The call as a mapping has it."""
        if (places := self.places) is None:
            arguments = self.fixed | arguments
            return {"tool": self.name} | ({"arguments": arguments} if arguments else {})
        sent: dict[str, dict[str, Any]] = {"path": {}, "query": {}, "header": {}, "body": {}}
        for name, value in arguments.items():
            sent[places.get(name, "body")][name] = _in_url(value) if name in places else value
        request = re.sub(r"\{([^}]*)\}", lambda found: sent["path"].get(found[1], "omh"), self.name)
        query = "&".join(f"{name}={value}" for name, value in sent["query"].items())
        parts = {"body": sent["body"].get("", sent["body"]), "headers": sent["header"]}
        return {"request": f"{request}?{query}".removesuffix("?")} | {key: each for key, each in parts.items() if each}


def _in_url(value: Any) -> str:
    value = value[0] if isinstance(value, list) and value else value
    return str(value).lower() if isinstance(value, bool) else re.sub(r"[\s&#?/]", "-", str(value))


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def plain(schema: Any, root: Schema, depth: int = 0) -> Schema:
    """The schema with no $ref and one type. An object has `properties` and `required`, and an array `items`."""
    schema = dict(as_dict(schema)) if depth < _DEEPEST else {}
    if isinstance(reference := schema.pop("$ref", None), str):
        target: Any = root
        for step in reference.split("/")[1:]:
            target = as_dict(target).get(step)
        return plain(as_dict(target) | schema, root, depth + ("$ref" in as_dict(target)))
    if choices := [each for key in ("anyOf", "oneOf") for each in as_list(schema.pop(key, None))]:
        read = [plain(each, root, depth + 1) for each in choices]
        constants = [each["enum"][0] for each in read if len(each.get("enum", ())) == 1]
        first = min(read, key=lambda each: (each["type"] == "null", each["type"] != "string"))
        schema = first | ({"enum": constants} if constants[1:] else {}) | schema
    for part in (plain(each, root, depth + 1) for each in as_list(schema.pop("allOf", None))):
        properties = part.get("properties", {}) | as_dict(schema.get("properties"))
        required = part.get("required", []) + as_list(schema.get("required"))
        schema = part | schema | {"properties": properties, "required": required}
    kinds = [each for each in as_list(schema.get("type")) if each != "null"] or [schema.get("type")]
    # Only the chosen type keeps its parts, so that no caller meets one that isn't plain.
    inner, items = as_dict(schema.pop("properties", None)), schema.pop("items", None)
    implied = "object" if inner else "string" if items is None else "array"
    schema["type"] = kinds[0] if isinstance(kinds[0], str) else implied
    schema["enum"] = [schema["const"]] if "const" in schema else as_list(schema.get("enum"))
    if schema["type"] == "object":
        schema["properties"] = {name: plain(each, root, depth + 1) for name, each in inner.items()}
        schema["required"] = as_list(schema.get("required"))
    elif schema["type"] == "array":
        schema["items"] = plain(items, root, depth + 1)
    return as_dict(schema)


def of_tools(schemas: dict[str, Any], descriptions: dict[str, str]) -> Iterator[Call]:
    for name, given in schemas.items():
        schema = plain(as_dict(given) | {"type": "object"}, as_dict(given))
        properties, words = schema["properties"], words_of(name)
        for needed in {*properties} & {*map(str, schema["required"])}:
            _fill_untyped(properties[needed].get("items", properties[needed]), descriptions[name])
        action = next((each for each in _ACTIONS if properties.get(each, {}).get("enum")), None)
        if not action or (action in ("mode", "method") and action not in schema["required"]):
            yield Call(name, words, descriptions[name], schema)
            continue
        rest = schema | {"properties": {key: each for key, each in properties.items() if key != action}}
        for value in map(str, properties[action]["enum"]):
            yield Call(name, words_of(value) + words, descriptions[name], rest, {action: value})


def _fill_untyped(schema: Schema, description: str) -> None:
    """Gives an object with no declared fields the text and the id that the tool's description quotes."""
    if schema["type"] == "object" and not schema["properties"]:
        asked = re.split(r"\bReturns?\b", description)[0]
        names = re.findall(r"""[`"']((?:\w+_)?id|content|text)[`"']""", asked)
        schema["properties"] = {name: plain({}, {}) for name in names}


def of_openapi(document: Schema) -> Iterator[Call]:
    for path, item in as_dict(document.get("paths")).items():
        for method in ("get", "post", "put", "patch", "delete"):
            if not (operation := as_dict(as_dict(item).get(method))) or not re.fullmatch(r"/[^\s#?]*", path):
                continue
            body = as_dict(plain(operation.get("requestBody"), document).get("content"))
            if body and "application/json" not in body:
                continue
            schema = plain(as_dict(body.get("application/json")).get("schema") or {"type": "object"}, document)
            if schema["type"] != "object":
                schema = {"type": "object", "properties": {"": schema}, "required": [""]}
            places = dict.fromkeys(re.findall(r"\{([^}]*)\}", path), "path")
            schema["properties"] |= {name: plain({}, {}) for name in places}
            schema["required"] = [*schema["required"], *places]
            for given in as_list(item.get("parameters")) + as_list(operation.get("parameters")):
                each = plain(given, document)
                if each.get("in") in ("path", "query", "header") and re.fullmatch(r"[\w.-]+", str(each.get("name"))):
                    places[each["name"]] = each["in"]
                    own = {"description": each.get("description", "")}
                    schema["properties"][each["name"]] = own | plain(each.get("schema", given), document)
                    schema["required"] += [each["name"]] if each.get("required") else []
            words = [each for each in words_of(re.sub(r"\{[^}]*\}", "", path)) if each not in ("api", "v")]
            verb = {"post": "post", "put": "update", "patch": "update", "delete": "delete"}.get(method, "get")
            about = f"{operation.get('summary', '')}. {operation.get('description', '')}"
            words = [verb, *(each for each in words if not each.isdigit())]
            yield Call(f"{method.upper()} {path}", words, about, schema, places=places)
