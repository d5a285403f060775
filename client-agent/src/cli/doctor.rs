//! `roster doctor`.

use std::fmt::Write;

use serde_json::json;

use super::console::{Console, count};
use crate::{
    clock,
    doctor::{self, Level},
    error::{Error, Result},
    home::Home,
    hosts::Machine,
    sync::Replica,
};

pub async fn run(console: Console) -> Result<()> {
    let (home, machine) = (Home::locate()?, Machine::current()?);
    let mut replica = Replica::load(&home);
    replica.freshen().await;
    let findings = doctor::examine(&home, &machine, replica.standing(), clock::now().wall)?;
    let problems = findings
        .iter()
        .filter(|it| it.level == Level::Problem)
        .count();
    let mut words = String::new();
    for finding in &findings {
        let label = match finding.level {
            Level::Problem => "problem",
            Level::Note => "note",
        };
        let _ = writeln!(
            words,
            "{label} ({}): {}\n  fix: {}\n",
            finding.check, finding.message, finding.fix
        );
    }
    if problems == 0 {
        words += "No problems found.";
    }
    console.print(&json!({"findings": findings}), words);
    match problems {
        0 => Ok(()),
        _ => Err(Error::refused(format_args!(
            "found {}",
            count(problems, "problem")
        ))),
    }
}
