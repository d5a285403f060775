//! Shell completions and man pages, made from the command line's own definition.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::{Arguments, console::Console};
use crate::error::{Error, Result};

pub fn print_completions(shell: Shell, console: Console) -> Result<()> {
    // The generator would offer the hidden commands too.
    let all = Arguments::command();
    let mut shown = clap::Command::new("roster")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|it| !it.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown, "roster", &mut script);
    let data = json!({"script": String::from_utf8_lossy(&script)});
    console.print_file(&data, &script);
    Ok(())
}

pub fn write_pages(folder: &Path) -> Result<()> {
    clap_mangen::generate_to(Arguments::command(), folder).map_err(Error::file("write in", folder))
}
