//! What a host cannot enforce, however it is set up.

use mcp_roster_policy::Decision;

use super::{Finding, Level, entries::Shim, listed};
use crate::{
    hook,
    hosts::{Host, Support},
};

pub fn of(host: &'static Host, shims: &[Shim<'_>]) -> Vec<Finding> {
    let (name, can) = (host.name, &host.capabilities);
    let mut findings = Vec::new();
    let mut note = |message: String, fix: &str| {
        findings.push(
            Finding::problem("limits", message, fix)
                .on(host)
                .at(Level::Note),
        )
    };
    if host.read_only {
        note(
            format!("Roster does not edit {name}'s files"),
            "have each entry run `roster run NAME`, by hand",
        );
    }
    if !hook::install::has_hooks(host) {
        note(
            format!("{name} has no hooks, so guards and connector rules do not hold there"),
            "use another host for work that needs them",
        );
    }
    if can.allow_list != Support::Yes {
        note(
            format!(
                "{name} has no managed allow-list, so it starts any server that is added by hand"
            ),
            "run `roster watch --install`, which takes those out of service",
        );
    }
    if can.list_changed == Support::No {
        note(
            format!(
                "{name} keeps its list of tools, so it does not see a new grant; a revoked tool is refused all the same"
            ),
            "restart it after a grant",
        );
    }
    let own = shims
        .iter()
        .filter(|shim| shim.entry.host == host && can.elicitation == Support::No);
    let mut asking = Vec::from_iter(own.flat_map(|shim| {
        let tools = shim
            .server
            .tools
            .iter()
            .filter(|(_, rule)| rule.decision == Decision::Ask);
        tools.map(|(tool, _)| format!("{}/{tool}", shim.name))
    }));
    asking.dedup();
    if !asking.is_empty() {
        note(
            format!(
                "{name} cannot put a question to you, so tools that ask are refused there: {}",
                listed(&asking)
            ),
            "use another host for them",
        );
    }
    findings
}
