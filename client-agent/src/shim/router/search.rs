//! Ranks tools against plain words, by BM25 over their names and descriptions.

use std::sync::{Arc, OnceLock};

use bm25::{SearchEngine, SearchEngineBuilder, Tokenizer};
use mcp_roster_policy::ServerName;
use rust_stemmers::{Algorithm, Stemmer};
use serde_json::Value;

use super::Definitions;

/// The characters of a query or a description that count. They bound what one server can cost.
const LONGEST_TEXT: usize = 4_000;

/// The tools on offer at one moment. The first search builds the engine.
pub struct Index {
    /// With each server's description.
    servers: Vec<(ServerName, String, Arc<Definitions>)>,
    engine: OnceLock<SearchEngine<u32, u32, Words>>,
}

struct Words;

impl Index {
    pub fn new(servers: Vec<(ServerName, String, Arc<Definitions>)>) -> Self {
        Self {
            servers,
            engine: OnceLock::new(),
        }
    }

    /// Every tool that shares a word with `query`, best first. With no query, every tool.
    pub fn rank(&self, query: &str) -> Vec<(ServerName, String)> {
        let tools = Vec::from_iter(self.servers.iter().flat_map(|(server, about, tools)| {
            (tools.iter()).map(move |(tool, definition)| (server, about, tool, definition))
        }));
        let mut places = Vec::from_iter(0..tools.len());
        if !query.trim().is_empty() && !tools.is_empty() {
            let engine = self.engine.get_or_init(|| {
                let texts = (tools.iter())
                    .map(|(server, about, tool, definition)| text(server, about, tool, definition));
                SearchEngineBuilder::<u32, _, _>::with_tokenizer_and_corpus(Words, texts).build()
            });
            let mut found = engine.search(&cut(query), None);
            // The engine leaves ties to chance.
            found.sort_by(|a, b| {
                (b.score.total_cmp(&a.score)).then(a.document.id.cmp(&b.document.id))
            });
            places = found.iter().map(|hit| hit.document.id as usize).collect();
        }
        let ranked = places.into_iter().map(|place| tools[place]);
        ranked
            .map(|(server, _, tool, _)| (server.clone(), tool.clone()))
            .collect()
    }
}

impl std::fmt::Debug for Index {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "an index of {} servers", self.servers.len())
    }
}

/// Takes `read_file`, `read-file` and `readFile` apart, which a tokenizer for prose does not.
impl Tokenizer for Words {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let (stemmer, common) = (Stemmer::create(Algorithm::English), stop_words::get("en"));
        let mut spaced = String::with_capacity(text.len());
        for (c, before) in text.chars().zip(" ".chars().chain(text.chars())) {
            spaced.extend((c.is_uppercase() && before.is_lowercase()).then_some(' '));
            spaced.extend(c.to_lowercase());
        }
        // Whole too, or `github` would miss `GitHub`.
        let is_break = |c: char| !c.is_alphanumeric();
        let joined = text.split(is_break).filter(|word| {
            let mut pairs = word.chars().zip(word.chars().skip(1));
            pairs.any(|(before, c)| before.is_lowercase() && c.is_uppercase())
        });
        let joined = Vec::from_iter(joined.map(str::to_lowercase));
        let words = spaced
            .split(is_break)
            .chain(joined.iter().map(String::as_str));
        let words = words.filter(|word| !word.is_empty() && !common.contains(word));
        words.map(|word| stemmer.stem(word).into_owned()).collect()
    }
}

/// The name is there twice, since it says most.
fn text(server: &ServerName, about: &str, tool: &str, definition: &Value) -> String {
    let [title, description] =
        ["title", "description"].map(|key| definition[key].as_str().unwrap_or_default());
    cut(&format!(
        "{server} {tool} {tool} {title} {description} {about}"
    ))
}

fn cut(text: &str) -> String {
    text.chars().take(LONGEST_TEXT).collect()
}
