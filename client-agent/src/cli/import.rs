//! `roster policy import`.

use std::path::PathBuf;

use serde_json::json;

use super::console::{Console, count};
use crate::{
    error::{Error, Result},
    hosts::{Machine, Problem},
    import::{self, Skipped},
    text::visible,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Hosts' config files, settings with rules for their tools, or projects' folders
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments, console: Console) -> Result<()> {
    let files = Machine::current()?.named_files(&arguments.files);
    let reading = import::host::read(&files).map_err(|problems| {
        let problems: Vec<String> = problems.iter().map(Problem::to_string).collect();
        Error::bad_input(problems.join("\n"))
            .hint("mend the file or leave it out; no draft was made")
    })?;
    if reading.offers.is_empty() {
        return Err(Error::bad_input(format_args!(
            "no MCP server was found in {}",
            count(files.len(), "config file")
        ))
        .hint("`roster scan` lists this machine's files that have some"));
    }
    let import = import::draft(reading.offers);
    console.print(&json!(import), &import.draft);

    for file in &reading.also_read {
        console.tell(format_args!(
            "Also read the permissions in {}.",
            file.display()
        ));
    }
    for Skipped { origin, reason } in &import.skipped {
        console.tell(visible(&format!(
            "warning: `{}` in {} was not imported: {reason}",
            origin.name, origin.file
        )));
    }
    if !reading.stray_rules.is_empty() {
        console.tell(format_args!(
            "warning: these rules are for servers that the files do not have: {}",
            reading.stray_rules.join(", ")
        ));
    }
    let unfinished = import
        .servers
        .iter()
        .filter(|server| !server.needs.is_empty())
        .count();
    console.tell(format_args!(
        "Drafted {}, of which {unfinished} still to be filled. Save and review the draft, then run `roster policy lock FILE --fill`.",
        count(import.servers.len(), "server"),
    ));
    Ok(())
}
