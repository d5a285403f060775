//! Has a host pass on the variables that the shim or the router reads.

use std::{collections::BTreeSet, env};

use mcp_roster_platform::system;
use mcp_roster_policy::Server;

use super::{
    Adoption,
    adoption::{HOME_VARIABLE, Opened},
    fit::Fit,
    needs::{self, Need},
};
use crate::hosts::{Host, Inherits};

impl Adoption<'_> {
    /// Adds the variables that the host must pass on. Says which of them the user has yet to set.
    pub(super) fn pass_on(
        &self,
        opened: &Opened<'_>,
        server: &Server,
        fit: &mut Fit,
    ) -> Option<String> {
        let host = opened.file.host;
        let can_pass = can_pass(host);
        let mut lacking = Vec::new();
        for (name, need) in needs::of(server) {
            if fit.env.contains_key(name) || system::is_base_variable(name.as_ref()) {
                continue;
            }
            // Some hosts leave a reference to an unset variable as it is, which would hide the default.
            if need == Need::Required
                || matches!(host.inherits, Inherits::Listed(_))
                || is_set(name)
            {
                fit.passed.insert(name.to_owned());
            }
            lacking.extend((need == Need::Required && !(can_pass && is_set(name))).then_some(name));
        }
        self.pass_on_home(opened, fit);
        let place = if can_pass {
            format!("where {} starts, or ", host.name)
        } else {
            String::new()
        };
        (!lacking.is_empty())
            .then(|| format!("set {} {place}in this entry's `env`", lacking.join(" and ")))
    }

    /// The same for the router. Few people use every server, so a variable that is not set here is
    /// only named: a host could take a reference to it for its value, or refuse the whole entry.
    pub(super) fn pass_on_all(&self, opened: &Opened<'_>, fit: &mut Fit) -> Option<String> {
        let host = opened.file.host;
        let can_pass = can_pass(host);
        let mut lacking = BTreeSet::new();
        for (name, need) in self.catalogue.servers().flat_map(|(_, it)| needs::of(it)) {
            if fit.env.contains_key(name) || system::is_base_variable(name.as_ref()) {
                continue;
            }
            if is_set(name) || matches!(host.inherits, Inherits::Listed(_)) {
                fit.passed.insert(name.to_owned());
            }
            lacking.extend((need == Need::Required && !(can_pass && is_set(name))).then_some(name));
        }
        self.pass_on_home(opened, fit);
        let names = Vec::from_iter(lacking).join(", ");
        let how = match (can_pass, host.inherits) {
            (false, _) => "in this entry's `env`".to_owned(),
            (_, Inherits::Named) => {
                format!("where {} starts, and run `roster adopt` there", host.name)
            }
            _ => format!("where {} starts", host.name),
        };
        (!names.is_empty()).then(|| format!("for the servers that need them, set {names} {how}"))
    }

    fn pass_on_home(&self, opened: &Opened<'_>, fit: &mut Fit) {
        if !opened.is_shared && self.home.root() != self.machine.home.join(".roster") {
            fit.passed.insert(HOME_VARIABLE.to_owned());
        }
    }
}

fn can_pass(host: &Host) -> bool {
    host.inherits != Inherits::Named || !host.references.is_empty()
}

fn is_set(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty())
}
