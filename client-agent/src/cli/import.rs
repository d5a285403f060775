//! `roster policy import`.

use std::path::PathBuf;

use serde_json::json;

use super::{
    block_on,
    console::{Console, count},
    login,
};
use crate::{
    error::{Error, Result},
    hosts::{Machine, Problem},
    import::{
        self, Offer, Skipped,
        catalogue::{
            self, Way,
            upstream::{self, Wanted},
        },
    },
    text::visible,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Hosts' config files or settings, projects' folders, server.json or Amazon Q registry files, or names such as com.example/docs[@VERSION]
    #[arg(required = true, value_name = "FILE|NAME")]
    inputs: Vec<PathBuf>,
    /// The MCP registry in which to look up each NAME
    #[arg(long, value_name = "URL", default_value = upstream::OFFICIAL)]
    registry: String,
    /// Which source to take where a server.json has several [default: its first pinned package]
    #[arg(long, value_name = "KIND", ignore_case = true)]
    prefer: Option<Way>,
}

pub fn run(arguments: &Arguments, console: Console) -> Result<()> {
    let (mut names, mut paths) = (Vec::new(), Vec::new());
    for input in &arguments.inputs {
        match Wanted::of(input) {
            Some(wanted) => names.push(wanted),
            None => paths.push(input.clone()),
        }
        paths.extend(Some(input.join("server.json")).filter(|file| file.is_file()));
    }
    let mut files = Machine::current()?.named_files(&paths);
    let (file_count, mut offers) = (files.len(), Vec::new());
    files.retain(|file| match file.document() {
        Ok(document) if catalogue::recognises(&file.path, &document) => {
            let place = file.path.display().to_string();
            offers.extend(catalogue::read(&place, &document, arguments.prefer));
            false
        }
        _ => true,
    });
    let reading = import::host::read(&files).map_err(|problems| {
        let problems: Vec<String> = problems.iter().map(Problem::to_string).collect();
        Error::bad_input(problems.join("\n"))
            .hint("mend the file or leave it out, or write a name as in com.example/docs; no draft was made")
    })?;
    offers.extend(reading.offers);
    if !names.is_empty() {
        let (found, failure) = block_on(look_up(&names, arguments))?;
        let reasons = Vec::from_iter(
            found
                .iter()
                .filter_map(|it| it.candidate.as_ref().err().cloned()),
        );
        if offers.is_empty() && reasons.len() == found.len() {
            let unknown = Error::bad_input(reasons.join("\n")).hint("no draft was made");
            return Err(failure.unwrap_or(unknown));
        }
        offers.extend(found);
    }
    if offers.is_empty() {
        return Err(Error::bad_input(format_args!(
            "no MCP server was found in {}",
            count(file_count, "config file")
        ))
        .hint("`roster scan` lists this machine's files that have some"));
    }
    let import = import::draft(offers);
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
    let drafted = count(import.servers.len(), "server");
    console.tell(match unfinished {
        _ if import.servers.is_empty() => "The draft has no server.".to_owned(),
        0 => format!("Drafted {drafted}. Save and review the draft, then run `roster policy lock FILE`."),
        _ => format!(
            "Drafted {drafted}, of which {unfinished} still to be filled. Save and review the draft, then run `roster policy lock FILE --fill`."
        ),
    });
    Ok(())
}

/// An offer for each name, and the first failure of the registry itself.
async fn look_up(
    names: &[Wanted<'_>],
    arguments: &Arguments,
) -> Result<(Vec<Offer>, Option<Error>)> {
    let registry = upstream::connect(&arguments.registry, login::read_ca(None)?.as_deref())?;
    let (mut offers, mut failure) = (Vec::new(), None);
    for wanted in names {
        match upstream::look_up(&registry, wanted, arguments.prefer).await {
            Ok(found) => offers.extend(found),
            Err(error) => {
                offers.push(wanted.missed(&registry, error.message.clone()));
                failure.get_or_insert(error);
            }
        }
    }
    Ok((offers, failure))
}
