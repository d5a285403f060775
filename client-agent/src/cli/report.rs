//! `roster review report`: the whole review as one HTML file.

use std::path::PathBuf;

use serde_json::json;

use super::{
    console::Console,
    login, publish,
    query::{Filter, encode},
};
use crate::{error::Result, lock};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    filter: Filter,
    /// The most tokens of tool definitions that a profile may load
    #[arg(long, value_name = "TOKENS")]
    max_tokens: Option<u32>,
    /// The most rows of each answer [default: 1000]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Write it to this file, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    let [max_tokens, limit] =
        [arguments.max_tokens, arguments.limit].map(|it| Some(it?.to_string()));
    let query = encode(
        &arguments.filter,
        &[("max_tokens", max_tokens), ("limit", limit)],
    )?;
    let route = format!("v1/review/report?{query}");
    let page = publish::get(&login::registry()?, &route).await?.body;
    let Some(path) = arguments.output else {
        console.print_file(&json!({"html": String::from_utf8_lossy(&page)}), &page);
        return Ok(());
    };
    if path.exists() {
        console.confirm_at_terminal(format_args!("This replaces {}", path.display()))?;
    }
    lock::file::replace(&path, &page)?;
    let words = format!("Wrote {}.", path.display());
    console.print(
        &json!({"file": path.to_string_lossy(), "bytes": page.len()}),
        words,
    );
    Ok(())
}
