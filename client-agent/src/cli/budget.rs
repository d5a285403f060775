//! `roster review budget`, whose limit is on tokens and not on rows.

use super::{console::Console, query};
use crate::error::{Error, Result};

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("limit", |flag| flag
    .value_name("TOKENS")
    .visible_alias("max-tokens")
    .help("Exit with 3 if a profile loads more tokens than this")))]
pub struct Arguments {
    #[command(flatten)]
    common: query::Arguments,
    /// What a row stands for: profile, server or tool [default: server]
    #[arg(long)]
    by: Option<String>,
}

pub async fn run(Arguments { mut common, by }: Arguments, console: Console) -> Result<()> {
    let limit = common.limit.take().map(|limit| limit.to_string());
    if common.check && limit.is_none() {
        let fault = Error::bad_input("`--check` has no limit to check against");
        return Err(fault.hint("give one in its place, such as `--limit 20000`"));
    }
    common.check = limit.is_some();
    let more = [("by", by), ("max_tokens", limit.clone())];
    let answer = query::show("budget", &common, &more, console).await?;
    match limit.filter(|_| answer.findings > 0) {
        None => Ok(()),
        Some(limit) => {
            let fault = format!("tool definitions take more than the limit of {limit} tokens");
            Err(Error::refused(fault)
                .hint("grant fewer tools; `roster review unused` lists those that nobody calls"))
        }
    }
}
