//! A Markdown page, taken apart into what the tests check.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    /// As GitHub makes them from the headings.
    pub anchors: Vec<String>,
    /// Those of images too.
    pub links: Vec<String>,
    /// Each piece of code within a line.
    pub spans: Vec<String>,
    /// Each fenced block's language and text.
    blocks: Vec<(String, String)>,
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

impl Page {
    pub fn readme() -> Self {
        Self::read(&repository().join("README.md"))
    }

    /// The README, and every page in `docs/`.
    pub fn all() -> Vec<Self> {
        let files = fs::read_dir(repository().join("docs")).unwrap();
        let paths = files.map(|file| file.unwrap().path());
        let pages = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
        let pages = pages.map(|path| Self::read(&path));
        pages.chain([Self::readme()]).collect()
    }

    pub fn read(path: &Path) -> Self {
        let source = fs::read_to_string(path).unwrap();
        let mut page = Self {
            path: path.to_owned(),
            ..Self::default()
        };
        let (mut text, mut language) = (String::new(), String::new());
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = match kind {
                        CodeBlockKind::Fenced(language) => language.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push((language.clone(), text.clone())),
                Event::Code(code) => {
                    text.push_str(&code);
                    page.spans.push(code.into_string());
                }
                Event::Text(part) => text.push_str(&part),
                _ => {}
            }
        }
        page
    }

    pub fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        let blocks = self.blocks.iter().filter(move |(it, _)| it == language);
        blocks.map(|(_, text)| text.as_str())
    }
}

fn anchor(heading: &str) -> String {
    let mut anchor = heading.to_lowercase().replace(' ', "-");
    anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    anchor
}
