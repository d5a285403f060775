//! What granted servers need of this machine: runtimes, variables, and installs as they were made.

use std::{collections::BTreeMap, env};

use mcp_roster_platform::system;
use mcp_roster_policy::VerifiedPolicy;

use super::{
    Finding, Level,
    entries::{Shim, place},
    listed,
};
use crate::{
    adopt::needs::{self, Need},
    home::Home,
    hosts::{Catalogue, Inherits, Target, variables},
    launch::{Environment, checkup},
};

pub fn examine(
    home: &Home,
    policy: &VerifiedPolicy,
    catalogue: &Catalogue<'_>,
    shims: &[Shim<'_>],
) -> Vec<Finding> {
    let environment = match Environment::of_this_process(home) {
        Ok(environment) => environment,
        Err(error) => return vec![Finding::of("network", error)],
    };
    let mut findings = Vec::from_iter(shims.iter().flat_map(unset_in));
    let mut lacks: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for name in policy.names() {
        let Some(server) = catalogue.server(&name) else {
            continue;
        };
        let has_entry = shims.iter().any(|shim| shim.name == name);
        // Once some are set up, the others may never be wanted here.
        let level = if has_entry || shims.is_empty() {
            Level::Problem
        } else {
            Level::Note
        };
        findings.extend(
            checkup::alteration(home, &name, &server.launch, &environment)
                .map(|it| Finding::of("installs", it)),
        );
        if let Some(runtime) = checkup::missing_runtime(home, &server.launch, &environment) {
            let fix = format!(
                "install {runtime}, or put it on your PATH; then run `roster sync --install`"
            );
            let lack = format!(
                "{runtime} is not on your PATH ({})",
                environment.value("PATH").unwrap_or_default()
            );
            lacks
                .entry((level, "runtimes", lack, fix))
                .or_default()
                .push(name.to_string());
        }
        for (variable, need) in needs::of(server) {
            if !has_entry && need == Need::Required && !is_set(variable) {
                let fix = format!("set {variable} where your host starts, or in the entry's `env`");
                let lack = format!("the variable {variable} is not set");
                lacks
                    .entry((level, "variables", lack, fix))
                    .or_default()
                    .push(name.to_string());
            }
        }
    }
    findings.extend(lacks.into_iter().map(|((level, check, lack, fix), names)| {
        Finding::problem(
            check,
            format_args!("{} cannot run: {lack}", listed(&names)),
            fix,
        )
        .at(level)
    }));
    findings
}

/// The variables that would not reach the shim, if its host had this terminal's.
fn unset_in(shim: &Shim<'_>) -> Vec<Finding> {
    let (entry, host) = (shim.entry, shim.entry.host);
    let Target::Program(program) = &entry.target else {
        return Vec::new();
    };
    let required = needs::of(shim.server)
        .into_iter()
        .filter(|(_, need)| *need == Need::Required);
    let faults = required.filter_map(|(name, _)| {
        let unset = |name: &str| {
            let fix = format!(
                "set {name} where {} starts, or give the value in the entry's `env`",
                host.name
            );
            (!is_set(name)).then(|| (format!("the variable {name} is not set"), fix))
        };
        let is_passed = host.inherits == Inherits::All
            || system::is_base_variable(name.as_ref())
            || program.forwarded.iter().any(|it| it == name);
        match program.env.get(name) {
            Some(value) if value.is_empty() => Some((
                format!("{name} is empty"),
                "give the value in the entry's `env`".to_owned(),
            )),
            Some(value) => variables::find(value).into_iter().find_map(|found| {
                let is_a_variable = found
                    .syntax
                    .is_some_and(|syntax| host.references.contains(&syntax));
                let is_the_hosts = found.name.ends_with("PLUGIN_ROOT")
                    || found.name == "CLAUDE_PROJECT_DIR"
                    || found.name.contains(char::is_lowercase);
                unset(found.name)
                    .filter(|_| is_a_variable && !is_the_hosts && found.default.is_none())
            }),
            None if program.env_file.is_some() => None,
            None if is_passed => unset(name),
            None => Some((
                format!("{} does not pass {name} on", host.name),
                match host.inherits == Inherits::Named && host.references.is_empty() {
                    true => "give the value in the entry's `env`".to_owned(),
                    false => format!(
                        "run `roster adopt`, and set {name} where {} starts",
                        host.name
                    ),
                },
            )),
        }
    });
    let findings = faults.map(|(why, fix)| {
        // The router has every server, and some may never be wanted here.
        let (subject, level) = match shim.is_routed {
            true => (
                format!("`{}`, behind {},", shim.name, place(entry)),
                Level::Note,
            ),
            false => (place(entry), Level::Problem),
        };
        let message = format!("{subject} cannot run: {why}");
        Finding::problem("variables", message, fix)
            .on(host)
            .at(level)
    });
    findings.collect()
}

fn is_set(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty())
}
