//! The headers in which the stateless revision mirrors a request, for gateways to route by.

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::{mcp::Object, text::excerpt};

pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const ANNOTATION: &str = "x-mcp-header";

/// Keywords whose value maps names to schemas.
const SCHEMA_MAPS: &[&str] = &[
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
];
/// Keywords whose value is data, in which nothing is an annotation.
const DATA: &[&str] = &["const", "default", "enum", "examples"];

/// An argument that a tool wants in a header as well.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    header: HeaderName,
    path: Vec<String>,
}

/// What `Mcp-Name` carries for this request.
pub fn name(method: &str, params: &Object<'_>) -> Option<String> {
    let key = match method {
        "tools/call" | "prompts/get" => "name",
        "resources/read" => "uri",
        _ => return None,
    };
    params.text(key).map(Into::into)
}

pub fn standard_headers(version: &str, method: &str, name: Option<&str>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(VERSION, encode(version));
    headers.insert("mcp-method", encode(method));
    if let Some(name) = name {
        headers.insert("mcp-name", encode(name));
    }
    headers
}

/// The annotated arguments of a tool's `inputSchema`, or why the tool is invalid.
pub fn parameters(schema: &Value) -> Result<Vec<Parameter>, String> {
    let mut found = Vec::new();
    collect(schema, Some(&[]), &mut found)?;
    Ok(found)
}

impl Parameter {
    /// None if the call has no such argument. `arguments` is JSON text.
    pub fn header(&self, arguments: &str) -> Option<(HeaderName, HeaderValue)> {
        Some((
            self.header.clone(),
            encode(&text_at(arguments, &self.path)?),
        ))
    }
}

/// `path` is none once a step has gone through anything but `properties`.
fn collect(
    schema: &Value,
    path: Option<&[String]>,
    found: &mut Vec<Parameter>,
) -> Result<(), String> {
    if let Value::Array(schemas) = schema {
        return schemas
            .iter()
            .try_for_each(|schema| collect(schema, None, found));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            ANNOTATION => {
                let parameter = annotated(value, &schema["type"], path)?;
                if found.iter().any(|other| other.header == parameter.header) {
                    return Err(format!(
                        "two arguments ask for the header {}",
                        parameter.header
                    ));
                }
                found.push(parameter);
            }
            keyword if SCHEMA_MAPS.contains(&keyword) => {
                for (name, inner) in value.as_object().into_iter().flatten() {
                    let path = path
                        .filter(|_| keyword == "properties")
                        .map(|path| [path, std::slice::from_ref(name)].concat());
                    collect(inner, path.as_deref(), found)?;
                }
            }
            keyword if DATA.contains(&keyword) => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn annotated(name: &Value, kind: &Value, path: Option<&[String]>) -> Result<Parameter, String> {
    let invalid = |why| format!("its {ANNOTATION} {} {why}", excerpt(&name.to_string()));
    let header = name
        .as_str()
        .filter(|name| !name.is_empty())
        .and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok())
        .ok_or_else(|| invalid("is not a header's name"))?;
    let path = path
        .filter(|path| !path.is_empty())
        .ok_or_else(|| invalid("is not on a property reached through `properties` alone"))?;
    let kinds = kind
        .as_array()
        .map_or(std::slice::from_ref(kind), Vec::as_slice);
    let mut kinds = kinds.iter().filter(|kind| *kind != "null").peekable();
    if kinds.peek().is_none()
        || !kinds.all(|kind| matches!(kind.as_str(), Some("string" | "integer" | "boolean")))
    {
        return Err(invalid("is not on a string, an integer or a boolean"));
    }
    Ok(Parameter {
        header,
        path: path.to_vec(),
    })
}

fn text_at(json: &str, path: &[String]) -> Option<String> {
    if let Some((key, rest)) = path.split_first() {
        return text_at(Object::parse(json)?.get(key)?, rest);
    }
    match serde_json::from_str(json).ok()? {
        Value::String(text) => Some(text),
        Value::Bool(truth) => Some(truth.to_string()),
        // `42.0` and `4.2e1` are integers too.
        Value::Number(number) if number.is_f64() => {
            number.as_f64().map(|number| number.to_string())
        }
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn encode(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    let value = if is_plain {
        HeaderValue::from_str(text)
    } else {
        HeaderValue::try_from(format!("=?base64?{}?=", STANDARD.encode(text)))
    };
    value.expect("printable ASCII is a valid header")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_encoded_as_in_the_specification() {
        for (value, header) in [
            ("us-west1", "us-west1"),
            ("Hello, 世界", "=?base64?SGVsbG8sIOS4lueVjA==?="),
            (" padded ", "=?base64?IHBhZGRlZCA=?="),
            ("line1\nline2", "=?base64?bGluZTEKbGluZTI=?="),
            ("=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="),
        ] {
            assert_eq!(encode(value), header);
        }
    }

    #[test]
    fn a_nested_argument_is_mirrored_when_it_has_a_value() {
        let size = json!({"type": ["integer", "null"], ANNOTATION: "Size"});
        let schema = json!({
            "properties": {"disk": {"properties": {"size": size}}, ANNOTATION: {"type": "string"}},
            "default": {ANNOTATION: ""},
        });
        let [size] = &parameters(&schema).unwrap()[..] else {
            panic!("one is annotated")
        };
        let (name, value) = size.header(r#"{"disk":{"size":4.2e1}}"#).unwrap();
        assert_eq!(
            (name.as_str(), value.as_bytes()),
            ("mcp-param-size", &b"42"[..])
        );
        assert_eq!(size.header(r#"{"disk":{"size":null}}"#), None);
        assert_eq!(size.header(r#"{"size":1}"#), None);
    }

    #[test]
    fn each_broken_constraint_makes_a_tool_invalid() {
        let text = |name: &str| json!({"type": "string", ANNOTATION: name});
        for schema in [
            json!({"properties": {"a": text("")}}),
            json!({"properties": {"a": text("A B")}}),
            json!({"properties": {"a": text("A\r\n")}}),
            json!({"properties": {"a": text("Zone"), "b": text("zone")}}),
            json!({"properties": {"a": {"type": "number", ANNOTATION: "A"}}}),
            json!({"properties": {"a": {ANNOTATION: "A"}}}),
            json!({"properties": {"a": {"items": text("A")}}}),
            json!({"anyOf": [{"properties": {"a": text("A")}}]}),
            json!({"$defs": {"a": text("A")}}),
            text("A"),
        ] {
            assert!(parameters(&schema).is_err(), "{schema}");
        }
    }
}
