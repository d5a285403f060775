//! `search`, `describe` and `call`: three tools that stand for all the others.

use mcp_roster_policy::{Decision, ServerName};
use serde_json::{Value, json};

use super::{Errand, Manner, Router, naming::CALL};
use crate::{
    error::{Error, Result},
    mcp::Object,
    shim::{
        event::Actions,
        request::{Request, Ticket, failed_result, text_result},
    },
    text::excerpt,
};

const SEARCH: &str = "search";
const DESCRIBE: &str = "describe";
const USUAL_HITS: usize = 8;
/// How many servers are named to a model, so that its context does not grow with the policy.
const MOST_NAMED: usize = 15;
const LONGEST_SUMMARY: usize = 160;

#[derive(Debug)]
pub struct Search {
    pub query: String,
    ticket: Ticket,
    limit: usize,
}

enum Wish {
    Search(Search),
    Describe(String),
    /// The tool, and its arguments as JSON text.
    Call(String, String),
}

impl Router {
    pub(super) fn discovery_tools(&self) -> Value {
        let text = json!({"type": "string"});
        let schema = |properties: Value, required: &str| json!({"type": "object", "properties": properties, "required": [required]});
        json!([
            {
                "name": SEARCH,
                "description": format!("Find tools for a task, from a few plain words. Servers: {}.", self.servers_in_words()),
                "inputSchema": schema(json!({"query": text, "limit": {"type": "integer"}}), "query"),
                "annotations": {"readOnlyHint": true},
            },
            {
                "name": DESCRIBE,
                "description": "Get the description and input schema of a tool, named SERVER/TOOL.",
                "inputSchema": schema(json!({"tool": text}), "tool"),
                "annotations": {"readOnlyHint": true},
            },
            {
                "name": CALL,
                "description": "Call a tool, named SERVER/TOOL, with the arguments that its schema gives.",
                "inputSchema": schema(json!({"tool": text, "arguments": {"type": "object", "additionalProperties": true}}), "tool"),
            },
        ])
    }

    /// Gives the request back if it must wait.
    pub(super) fn discover<'a>(
        &mut self,
        request: Request<'a>,
        out: &mut Actions<'a>,
    ) -> Option<Request<'a>> {
        let name = request.params.text("name").unwrap_or_default();
        let outcome = match Wish::read(&name, &request) {
            None => Err(
                Error::bad_input(format_args!("there is no tool `{}`", excerpt(&name)))
                    .hint("find a tool with `search`, and use it through `call`"),
            ),
            Some(Err(mistake)) => Ok(failed_result(&mistake)),
            Some(Ok(Wish::Call(tool, arguments))) => {
                self.call(request, &tool, Some(arguments), out);
                return None;
            }
            Some(Ok(Wish::Search(search))) => match self.catalogue.trouble.clone() {
                Some(trouble) => Err(trouble),
                None if self.awaits(None, out) => return Some(request),
                None => {
                    out.push(Errand::Rank(search, self.catalogue.index()).into());
                    return None;
                }
            },
            Some(Ok(Wish::Describe(tool))) => match self.permitted(&tool) {
                Ok((server, _)) if self.awaits(Some(&server), out) => return Some(request),
                target => target.and_then(|(server, tool)| self.describe(&server, &tool)),
            },
        };
        match outcome {
            Ok(result) => self.host.answer(request.ticket, Ok(result), out),
            Err(error) => self.refuse(&request, error, out),
        }
        None
    }

    pub(super) fn on_ranked(
        &mut self,
        search: &Search,
        ranked: &[(ServerName, String)],
        out: &mut Actions<'_>,
    ) {
        // The policy may have changed meanwhile.
        let hits = ranked.iter().filter_map(|(server, tool)| {
            let definition = self.catalogue.definition(server, tool)?;
            Some((format!("{server}/{tool}"), summary(definition)))
        });
        let hits = hits.take(search.limit);
        let lacks = (self.catalogue.shelves.iter()).filter_map(|(name, shelf)| shelf.lack(name));
        let text = if self.manner == Manner::Shell {
            let tools = hits.map(|(tool, summary)| json!({"tool": tool, "summary": summary}));
            let lacks = lacks.map(|lack| lack.to_string());
            json!({"tools": Value::from_iter(tools), "not_searched": Value::from_iter(lacks)})
                .to_string()
        } else {
            let mut lines =
                Vec::from_iter(hits.map(|(tool, summary)| format!("{tool}: {summary}")));
            if lines.is_empty() {
                let servers = self.servers_in_words();
                lines.push(format!(
                    "No tool matches. Try other words, or a server's name: {servers}."
                ));
            }
            lines.extend(lacks.take(3).map(|lack| format!("Not searched: {lack}")));
            lines.join("\n")
        };
        self.host.answer(search.ticket, Ok(text_result(&text)), out);
    }

    /// The tool that `name` stands for, if it is granted.
    fn permitted(&self, name: &str) -> Result<(ServerName, String)> {
        let (server, tool) = self.resolve(name)?;
        let standing = self.standing.as_ref();
        let Some(standing) = standing.filter(|_| self.catalogue.shelves.contains_key(&server))
        else {
            return Err(self.absence(&server));
        };
        let grant = standing.grant(&server, self.vigil.now.wall)?;
        if !grant.exposes(&tool) {
            grant.permit_tool(&server, &tool)?;
        }
        Ok((server, tool))
    }

    fn describe(&self, server: &ServerName, tool: &str) -> Result<Object<'static>> {
        let shelf = self.catalogue.shelves.get(server);
        let shelf = shelf.ok_or_else(|| self.absence(server))?;
        let definition = self.catalogue.definition(server, tool).ok_or_else(|| {
            shelf.lack(server).unwrap_or_else(|| {
                Error::refused(format_args!(
                    "`{server}` does not offer `{}`: it does not list it, or lists it otherwise than its lock",
                    excerpt(tool)
                ))
                .hint("search for another tool")
            })
        })?;
        let mut shown = json!({"tool": format!("{server}/{tool}")});
        for key in ["description", "inputSchema", "outputSchema"] {
            if let Some(value) = definition.get(key) {
                shown[key] = value.clone();
            }
        }
        if let Some(rule) = shelf.server.tools.get(tool) {
            shown["access"] = json!(rule.access);
            if rule.decision == Decision::Ask {
                shown["asks"] = true.into();
            }
            if !rule.arguments.is_empty() {
                shown["rules"] = json!(rule.arguments);
            }
        }
        Ok(text_result(&shown.to_string()))
    }

    fn servers_in_words(&self) -> String {
        let names = self.catalogue.shelves.keys().map(ServerName::as_str);
        let named = Vec::from_iter(names.take(MOST_NAMED)).join(", ");
        match self.catalogue.shelves.len() {
            0 => "none is granted".to_owned(),
            1..=MOST_NAMED => named,
            count => format!("{named} and {} more", count - MOST_NAMED),
        }
    }
}

impl Wish {
    /// None if `name` is not one of the three.
    fn read(name: &str, request: &Request<'_>) -> Option<Result<Self>> {
        let (keys, form): (&[&str], _) = match name {
            SEARCH => (
                &["query", "limit"],
                r#"{"query": "WORDS"}, with a positive whole `limit` if any"#,
            ),
            DESCRIBE => (&["tool"], r#"{"tool": "SERVER/TOOL"}"#),
            CALL => (
                &["tool", "arguments"],
                r#"{"tool": "SERVER/TOOL", "arguments": {...}}, with the tool's own arguments inside that object"#,
            ),
            _ => return None,
        };
        // A key that is ignored here, or read otherwise by a hook, would make it another call than was meant.
        let given = request.params.object("arguments").filter(|given| {
            given.ambiguous_key(keys).is_none()
                && given.members().all(|(key, _)| keys.contains(&key))
        });
        let wish = given.and_then(|given| {
            let subject = given.text(keys[0])?.into_owned();
            Some(match name {
                SEARCH => Self::Search(Search {
                    query: subject,
                    ticket: request.ticket,
                    limit: match given.get("limit") {
                        Some(limit) => limit.trim_matches('"').parse().ok().filter(|&it| it > 0)?,
                        None => USUAL_HITS,
                    },
                }),
                DESCRIBE => Self::Describe(subject),
                _ => {
                    let arguments = given.get("arguments").unwrap_or("{}");
                    Self::Call(
                        subject,
                        arguments.starts_with('{').then(|| arguments.to_owned())?,
                    )
                }
            })
        });
        Some(wish.ok_or_else(|| {
            Error::bad_input(format_args!("these are not the arguments of `{name}`"))
                .hint(format_args!("give just {form}"))
        }))
    }
}

/// The first sentence of a tool's description, on one line.
fn summary(definition: &Value) -> String {
    let text = definition["description"]
        .as_str()
        .or(definition["title"].as_str());
    let line = Vec::from_iter(text.unwrap_or_default().split_whitespace()).join(" ");
    let sentence = line
        .split_inclusive(". ")
        .next()
        .unwrap_or_default()
        .trim_end();
    match sentence.char_indices().nth(LONGEST_SUMMARY) {
        Some((end, _)) => format!("{}...", &sentence[..end]),
        None => sentence.to_owned(),
    }
}
