//! Lays the OpenAPI description out as one page that needs no script and no other file.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

/// The whole page.
pub fn page(spec: &Value) -> Markup {
    let (title, components) = (text(&spec["info"]["title"]), &spec["components"]);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                nav {
                    @for tag in items(&spec["tags"]) {
                        h2 { (text(&tag["name"])) }
                        @for route in routes(spec, tag) {
                            a href={ "#" (route.id()) } { (route.name()) }
                        }
                    }
                    h2 { a href="#schemas" { "Schemas" } }
                }
                main {
                    h1 { (title) " " small { (text(&spec["info"]["version"])) } }
                    p { (prose(&spec["info"]["description"])) " " a href="openapi.json" { "openapi.json" } }
                    table {
                        @for (name, scheme) in members(&components["securitySchemes"]) {
                            tr { td { (name) " token" } td { (prose(&scheme["description"])) } }
                        }
                    }
                    @for tag in items(&spec["tags"]) {
                        h2 { (text(&tag["name"])) " " small { (prose(&tag["description"])) } }
                        @for route in routes(spec, tag) { (route.section()) }
                    }
                    h2 id="schemas" { "Schemas" }
                    @for (name, schema) in members(&components["schemas"]) { (definition(name, schema)) }
                }
            }
        }
    }
}

struct Route<'a> {
    method: &'a str,
    path: &'a str,
    operation: &'a Value,
}

impl Route<'_> {
    fn id(&self) -> &str {
        text(&self.operation["operationId"])
    }

    fn name(&self) -> Markup {
        html! { code { span.method { (self.method.to_uppercase()) } " " (self.path) } }
    }

    fn section(&self) -> Markup {
        let operation = self.operation;
        html! {
            section id=(self.id()) {
                h3 { (self.name()) }
                p {
                    strong { (text(&operation["summary"])) ". " }
                    (prose(&operation["description"])) " "
                    @let tokens = items(&operation["security"]).flat_map(members).map(|(kind, _)| kind);
                    @match Vec::from_iter(tokens).as_slice() {
                        [] => small { "Public." },
                        kinds => small { "Token: " (kinds.join(", ")) "." },
                    }
                }
                @if operation.get("parameters").or(operation.get("requestBody")).is_some() {
                    h4 { "Request" }
                    table {
                        @for parameter in items(&operation["parameters"]) {
                            (row(text(&parameter["name"]), text(&parameter["in"]), &parameter["schema"], parameter))
                        }
                        @if let Some(body) = operation.get("requestBody") {
                            (row("body", "", content(body), body))
                        }
                    }
                }
                h4 { "Answers" }
                table {
                    @for (status, answer) in members(&operation["responses"]) {
                        (row(status, "", content(answer), answer))
                    }
                }
            }
        }
    }
}

fn routes<'a>(spec: &'a Value, tag: &'a Value) -> impl Iterator<Item = Route<'a>> {
    members(&spec["paths"])
        .flat_map(|(path, item)| {
            members(item).map(move |(method, operation)| Route {
                method,
                path,
                operation,
            })
        })
        .filter(|route| route.operation["tags"][0] == tag["name"])
}

fn definition(name: &str, schema: &Value) -> Markup {
    html! {
        section id=(name) {
            h3 { (name) }
            p { (prose(&schema["description"])) }
            @if schema.get("properties").is_none() { p { (shape(schema)) } }
            table {
                @for (key, property) in members(&schema["properties"]) {
                    @let is_required = items(&schema["required"]).any(|required| required == key);
                    (row(key, if is_required { "required" } else { "" }, property, property))
                }
            }
            @for example in items(&schema["examples"]) { pre { (format!("{example:#}")) } }
        }
    }
}

fn row(name: &str, note: &str, schema: &Value, described: &Value) -> Markup {
    html! {
        tr {
            td { code { (name) } " " small { (note) } }
            td { (shape(schema)) }
            td {
                (prose(&described["description"]))
                @if let Some(default) = schema.get("default") { " Default: " code { (default) } "." }
            }
        }
    }
}

/// A schema in a few words, with links to those that it names.
fn shape(schema: &Value) -> Markup {
    html! {
        @if let Some((_, name)) = text(&schema["$ref"]).rsplit_once('/') {
            a href={ "#" (name) } { (name) }
        } @else if schema["enum"].is_array() {
            (joined(items(&schema["enum"]).map(|word| html! { code { (word) } }), " or "))
        } @else if schema["oneOf"].is_array() {
            (joined(items(&schema["oneOf"]).map(shape), " or "))
        } @else if schema["allOf"].is_array() {
            (joined(items(&schema["allOf"]).map(shape), " and "))
        } @else if schema["properties"].is_object() {
            @let property = |(key, property)| html! { code { (key) } ": " (shape(property)) };
            "{ " (joined(members(&schema["properties"]).map(property), ", ")) " }"
        } @else if schema["items"].is_object() {
            "list of " (shape(&schema["items"]))
        } @else if schema["additionalProperties"].is_object() {
            "map of " (shape(&schema["additionalProperties"]))
        } @else {
            (text(&schema["type"]))
            (joined(items(&schema["type"]).map(|name| html! { (text(name)) }), " or "))
        }
    }
}

/// A description, whose only markup is backticks.
fn prose(description: &Value) -> Markup {
    html! {
        @for (index, part) in text(description).split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn joined(parts: impl Iterator<Item = Markup>, separator: &str) -> Markup {
    html! {
        @for (index, part) in parts.enumerate() {
            @if index > 0 { (separator) }
            (part)
        }
    }
}

fn content(message: &Value) -> &Value {
    let first = members(&message["content"]).next();
    first.map_or(&Value::Null, |(_, media)| &media["schema"])
}

fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let members = object.as_object().into_iter().flatten();
    members.map(|(key, value)| (key.as_str(), value))
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
